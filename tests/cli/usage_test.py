import re
import shlex
import tempfile
from pathlib import Path

from binary import MPIRUN, ROOT, SHARDLAB, TINY, BinaryTest, shardlab, start


class Help(BinaryTest):
    def test_version_is_the_projects(self):
        version = re.search(r"shardlab VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
        self.assertEqual(self.output("--version"), f"shardlab {version}\n")

    def test_every_example_is_accepted(self):
        _, (_, port) = self.monitored("llama2-7b-zero3", "--pace", "0.001")
        for command in ("run", "estimate", "collective", "smi", "list"):
            self.assertIn(f"  {command} ", self.output("--help"))
            examples = self.output(command, "--help").split("Examples:\n")[1].splitlines()
            self.assertTrue(examples)
            for example in examples:
                with self.subTest(example):
                    words = shlex.split(example, comments=True)
                    # `estimate` checks the same input as `run`, and takes no time.
                    given = " ".join(map(shlex.quote, words[words.index(command) + 1 :]))
                    given = re.sub(r"--resume|--(monitor|pace) \S+", "", given)
                    if given.startswith("9100"):
                        given = given.replace("9100", str(port)).replace("--watch", "")
                    self.output(command.replace("run", "estimate"), *shlex.split(given), cwd=self.new_folder())

    def test_the_man_page_spells_each_option_once(self):
        self.assertIn("\n.B \\&\\-m N\n", self.output("generate", "man"))

    def test_only_one_rank_answers(self):
        for words in (["--version"], ["run", "--help"], ["list"], ["estimate", "tiny-llama"]):
            with self.subTest(words):
                self.assertEqual(self.output(*words, ranks=3), self.output(*words))


class Options(BinaryTest):
    def test_a_value_that_may_be_left_out_is_told_from_the_operand(self):
        expected = self.document("run", *TINY)
        for speed in ("1e6", "1000000x"):
            self.assertEqual(self.document("run", "--pace", speed, *TINY), expected)


class List(BinaryTest):
    def test_shows_every_shipped_file(self):
        document, text = self.document("list"), self.output("list")
        for kind in ("cards", "frameworks", "models", "scenarios"):
            files = {file.stem: file.read_text().splitlines()[0] for file in (ROOT / "configs" / kind).glob("*.yaml")}
            self.assertEqual({preset["name"]: f"# {preset['description']}" for preset in document[kind]}, files)
            for name in files:
                self.assertIn(f"  {name} ", text)

    def test_shows_one_kind(self):
        self.assertEqual(set(self.document("list", "cards")), {"schema", "cards"})


class BadInput(BinaryTest):
    def test_names_the_cause(self):
        for line, *fragments in [
            ("", "no command"),
            ("estmate", "did you mean estimate?"),
            ("--verison", "did you mean --version?"),
            ("drill tiny-llama", "nothing to drill"),
            ("run tiny-llama --resume", "checkpoint.dir"),
            ("run", "--model"),
            ("run tiny-llama --micro_batch 2", "did you mean --micro-batch?"),
            ("run tiny-llama --stpes=2", "did you mean --steps?"),
            ("run tiny-llama --require-fit", "run has no option --require-fit"),
            ("estimate tiny-llama --zero", "--zero", "missing"),
            ("lesson same-data --export --json", "--export needs a value before --json"),
            ("estimate tiny-llama --zero 4", "plan.zero", "4"),
            ("estimate tiny-llama --cards -1", "cluster.cards", "-1"),
            ("estimate tiny-llama --json=no", "--json"),
            ("estimate tiny-llama --set plan.zero=1 plan.flash=false", "--set of its own"),
            ("estimate tiny-llama --set plan.zeor=1", "did you mean"),
            ("estimate absent.yaml --json", "absent.yaml"),
            ("estimate tiny-llama --tp 3", "set cluster.cards to 6 or 9, or plan.tp to 2 or 4"),
            ("smi", "--topo"),
            ("smi --topo ascend-910a", "--card ascend-910a"),
            ("list card", "did you mean cards?"),
        ]:
            with self.subTest(line):
                self.assert_one_error(shardlab(*line.split()), *fragments)

    def test_is_reported_once_under_mpirun(self):
        for line, fragment in [
            ("run tiny-llama --zeor 1", "did you mean --zero?"),
            ("run tiny-llama --zero 4", "plan.zero"),
            ("run tiny-llama --cards 2", "2 cards"),
            ("rnu tiny-llama", "did you mean run?"),
        ]:
            with self.subTest(line):
                self.assert_one_error(shardlab(*line.split(), ranks=3), fragment)

    def test_that_only_the_last_rank_meets_ends_them_all(self):
        with tempfile.TemporaryDirectory() as full, tempfile.TemporaryDirectory() as empty:
            Path(full, "corpus.txt").write_text("to be or not to be " * 100)
            run = [SHARDLAB, "run", *TINY, "--data", "corpus.txt"]
            done = start([*MPIRUN, "-np", "2", "-wdir", full, *run, ":", "-np", "1", "-wdir", empty, *run])
            self.assert_one_error(done, "corpus.txt")

    def test_ranks_must_be_given_the_same_job(self):
        run = ["-np", "1", SHARDLAB, "run", *TINY]
        self.assert_one_error(start([*MPIRUN, *run, ":", *run, "--zero", "3"]), "rank 1", "plan.zero=3")


class FullDisk(BinaryTest):
    def test_is_not_an_answer(self):
        for words in (["list"], ["estimate", "tiny-llama", "--json"], ["run", *TINY]):
            with self.subTest(words), Path("/dev/full").open("w") as full:
                self.assert_one_error(shardlab(*words, stdout=full), "standard output", status=1)

    def test_on_rank_0_ends_every_rank(self):
        run = [SHARDLAB, "run", *TINY]
        done = start([*MPIRUN, "-np", "1", "sh", "-c", f"exec {shlex.join(run)} >/dev/full", ":", "-np", "2", *run])
        self.assert_one_error(done, "standard output", status=1)
