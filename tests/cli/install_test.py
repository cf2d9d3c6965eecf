"""Installs the build, and uses the copy from elsewhere."""

import json
import os
import tempfile
from pathlib import Path

from binary import MPIRUN, ROOT, SHARDLAB, BinaryTest, needs, start

BUILD = Path(SHARDLAB).parent


class Installed(BinaryTest):
    @classmethod
    def setUpClass(cls):
        cls.prefix = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "安装 here")
        start(["cmake", "--install", BUILD, "--prefix", cls.prefix]).check_returncode()

    def succeed(self, *command, **options):
        done = start(command, **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done

    def test_runs_under_mpirun_from_any_folder(self):
        command = [*MPIRUN, "-np", "8", self.prefix / "bin/shardlab", "run", "llama2-7b-zero3", "--steps", "2"]
        done = self.succeed(*command, "--set", "train.warmup_steps=0", "--json", cwd=self.new_folder())
        self.assertEqual(json.loads(done.stdout)["status"], "completed")

    def test_an_outside_project_finds_the_library_and_gets_the_same_answers(self):
        build = self.new_folder()
        self.succeed("cmake", "-S", ROOT / "examples/api", "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.succeed("cmake", "--build", build)
        expected = self.document("run", "tiny-llama", "--steps", "2", "--set", "train.warmup_steps=0")
        self.assertIn(f"digest {expected['weights_digest']}\n", self.succeed(build / "fit_and_train").stdout)
        self.assertEqual(start([build / "fit_and_train", "no-such-job"]).returncode, 2)

        script = ROOT / "examples/pretrain_llama2_13b.sh"
        moved = self.succeed(build / "move_to_ascend", script)
        self.assertIn(self.output("import", script), moved.stderr)
        planned = self.document("plan", script, "--card", "ascend-910b3", "--from", "a100-80g", "--emit", "mindspeed")
        self.assertEqual(moved.stdout, planned["emitted"])

    def completions(self, line):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _shardlab; echo "${COMPREPLY[*]}"'
        file = self.prefix / "share/bash-completion/completions/shardlab"
        return self.succeed("bash", "-c", script, file, *line.split(" ")).stdout.split()

    def test_completion(self):
        self.assertEqual(self.completions("shardlab es"), ["estimate"])
        self.assertEqual(self.completions("shardlab run llama2-7b"), ["llama2-7b-zero3"])
        self.assertEqual(self.completions("shardlab lesson clip-b"), ["clip-before-unscale"])
        self.assertEqual(self.completions("shardlab run --resu"), ["--resume"])
        self.assertEqual(self.completions("shardlab estimate --resu"), [])
        self.assertEqual(self.completions("shardlab plan --dtype fp"), ["fp32", "fp16"])
        self.assertEqual(self.completions("shardlab plan --set plan.ze"), ["plan.zero="])
        self.assertIn("ascend-910b3", self.completions("shardlab plan --card asc"))
        self.assertEqual(self.completions("shardlab run --report "), [])  # so the shell offers files

    @needs("groff")
    def test_the_man_page_is_clean_and_has_every_command(self):
        done = self.succeed("groff", "-man", "-ww", "-Tascii", "-P-cbou", self.prefix / "share/man/man1/shardlab.1")
        self.assertEqual(done.stderr, "")
        for command in set(self.completions("shardlab ")) - {"--help", "--version"}:
            self.assertIn(f"shardlab {command} [", done.stdout)
        self.assertIn("--cards-per-node, --npus, -p N", done.stdout)

    @needs("dpkg-shlibdeps", "file")
    def test_the_package_names_what_it_needs(self):
        if "CONDA_PREFIX" in os.environ:
            self.skipTest("no Debian package holds conda's libraries")
        folder = self.new_folder()
        self.succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
        [package] = folder.glob("*.deb")
        depends = self.succeed("dpkg-deb", "--field", package, "Depends").stdout
        for name in ("openmpi-bin", "libyaml-cpp", "libboost-program-options"):
            self.assertIn(name, depends)
        contents = self.succeed("dpkg-deb", "--contents", package).stdout
        for path in ("bin/shardlab", "share/shardlab/scenario.schema.json", "share/doc/shardlab/docs/tasks/install.md"):
            self.assertIn(f"./usr/{path}\n", contents)
