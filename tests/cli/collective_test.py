import re

from binary import MPIRUN, ROOT, SHARDLAB, BinaryTest, shardlab, start

KINDS = ("all-reduce", "reduce-scatter", "all-gather", "all-to-all", "broadcast", "send-recv")


class Collective(BinaryTest):
    def rows(self, line, **options):
        return self.document("collective", *line.split(), **options)["rows"]

    def sizes(self, line):
        return [row["bytes"] for row in self.rows(line)]

    def test_sweeps_sizes_as_the_vendors_tools_do(self):
        self.assertEqual(self.sizes("-b 1K -e 20k -f 4"), [1024, 4096, 16384])
        self.assertEqual(self.sizes("--minbytes 1M --maxbytes 2MiB -i 512K"), [2**20, 3 * 2**19, 2**21])
        self.assertEqual(self.sizes(""), [2**power for power in range(13, 27)])
        self.assertEqual(self.sizes("-b 1G"), [2**30])
        self.assertEqual(self.sizes("-e 1kB"), [1000])
        # Whole chunks of two-byte elements for three cards.
        self.assertEqual(self.sizes("all-gather --cards 3 -d half -b 1 -e 32"), [6, 12, 30])

    def test_bus_bandwidth_has_the_factors_of_nccl_tests(self):
        for kind, factor in zip(KINDS, (1.5, 0.75, 0.75, 0.75, 1, 1), strict=True):
            with self.subTest(kind):
                (row,) = self.rows(f"{kind} --cards 4 -b 64M")
                self.assertAlmostEqual(row["algorithm_bytes_per_s"] * row["time_s"] / 2**26, 1)
                self.assertAlmostEqual(row["bus_bytes_per_s"] / row["algorithm_bytes_per_s"], factor)
                self.assertIsNone(row["wrong_elements"])

    def test_names_the_algorithm_and_what_limits_it(self):
        small, large = self.rows("-b 1K -e 1G -f 1048576")
        self.assertEqual((small["limiting_link"], large["limiting_link"]), ("latency", "HCCS"))
        (ring,) = self.rows("-b 1G --algorithm ring")
        self.assertEqual((large["algorithm"], ring["algorithm"]), ("mesh", "ring"))
        self.assertGreater(ring["time_s"], large["time_s"])
        self.assertIn("PCIe", self.rows("-b 1G --set cluster.card_links=false")[0]["limiting_link"])

    def test_takes_a_line_written_for_hccl_test(self):
        line = "all_reduce_test -b 8K -e 32K -f 2 -d fp32 -o sum -p 4 -n 20 -c 1"
        text = self.output("collective", *line.split())
        self.assertIn("8 x ascend-910b3, 2 nodes", text)
        self.assertIn("--iters 20 has no effect", text)
        self.assertEqual(re.findall(r"^ +(\d+) .*success$", text, re.MULTILINE), ["8192", "16384", "32768"])
        self.assertNotIn("success", self.output("collective", "-c", "0"))

    def test_check_passes_alone_and_under_mpirun(self):
        for kind in KINDS:
            with self.subTest(kind):
                line = f"--check {kind} --cards 12 -d bf16 -b 2 -e 200K -f 7"
                alone = self.rows(line)
                self.assertEqual({row["wrong_elements"] for row in alone}, {0})
                self.assertEqual(self.rows(line, ranks=3), alone)

    def test_names_the_cause_of_bad_input(self):
        for line, fragment in [
            ("all-gahter", "did you mean all-gather?"),
            ("-b 8X", "8X: expected a size"),
            ("-b 0", "expected a size"),
            ("-e 2T", "expected a size"),
            ("-b 2M -e 1M", "less than --minbytes"),
            ("-f 1", "--stepfactor"),
            ("-f 2 -i 1M", "keep one"),
            ("-i 1", "limit of 10000 sizes"),
            ("-d int8", "expected fp32, bf16 or fp16"),
            ("-o max", "only sum"),
            ("broadcast -r 1", "only 0"),
            ("-g 8", "--cards"),
            ("--cards 1", "2 or more"),
            ("all-to-all --algorithm nhr", "auto, mesh, hierarchical or pairwise"),
            ("--check -e 1G", "set -e to 128M or less"),
            ("--check --cards 1024", "limited to 512 cards"),
            ("--set plan.tp=2", "only the keys of cluster"),
        ]:
            with self.subTest(line):
                self.assert_one_error(shardlab("collective", *line.split()), fragment)

    def test_ranks_must_be_given_the_same_sweep(self):
        sweep = ["-np", "1", SHARDLAB, "collective", "-e", "8K"]
        self.assert_one_error(start([*MPIRUN, *sweep, ":", *sweep, "--check"]), "rank 1", "--check")

    def test_manual_shows_todays_output(self):
        manual = (ROOT / "docs/reference/collectives.md").read_text()
        transcripts = re.findall(r"^\$ shardlab (.*?)\n(.*?)```", manual, re.MULTILINE | re.DOTALL)
        self.assertTrue(transcripts)
        for line, shown in transcripts:
            self.assertEqual(self.output(*line.split()), shown)


class Smi(BinaryTest):
    def topo(self, line):
        return self.document("smi", "--topo", *line.split())

    def test_a2_node_is_a_full_mesh(self):
        self.assertEqual(self.topo("")["matrix"], [["X" if a == b else "HCCS" for b in range(8)] for a in range(8)])

    def test_910a_has_two_groups_of_four(self):
        row = self.topo("--card ascend-910a --cards 16")["matrix"][5]
        self.assertEqual([card for card, label in enumerate(row) if label == "HCCS"], [4, 6, 7])
        self.assertEqual(row[8:], ["NET"] * 8)

    def test_takes_the_cluster_of_a_scenario(self):
        self.assertLessEqual(set(self.topo("pcie-only")["legend"]), {"PIX", "PHB", "SYS"})
        network = self.topo("zero3-slow-network")["legend"]["NET"]["bytes_per_s"]
        self.assertTrue(0 < network <= 100e9 / 8)

    def test_legend_explains_every_label_of_every_card(self):
        for card in self.document("list", "cards")["cards"]:
            with self.subTest(card["name"]):
                topo = self.topo(f"--card {card['name']} --cards 4096")
                self.assertEqual(len(topo["matrix"]), min(2 * topo["cards_per_node"], 64))
                self.assertLessEqual({label for row in topo["matrix"] for label in row}, {"X", *topo["legend"]})
