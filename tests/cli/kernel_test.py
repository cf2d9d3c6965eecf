import shlex

from binary import BinaryTest, shardlab


class Kernel(BinaryTest):
    def emulated(self, line):
        return self.document("kernel", *line.split())["emulated"]

    def kernel(self, line):
        (kernel,) = self.emulated(line)["kernels"]
        return kernel

    def host(self, line):
        return self.document("kernel", *line.split(), "--host")["host"]

    def test_every_example_runs(self):
        examples = self.output("kernel", "--help").split("Examples:\n")[1].splitlines()
        self.assertTrue(examples)
        for example in examples:
            with self.subTest(example):
                text = self.output(*shlex.split(example)[1:])
                self.assertIn("(emulated)", text)
                self.assertEqual("(measured)" in text, "--host" in example)

    def test_names_the_limit_and_the_side_of_the_roofline(self):
        for line, limit, side in [
            ("gemm -m 8192 -n 8192 -k 8192 --tile 128x256x64", "cube", "compute"),
            ("gemm -m 16 -n 8192 -k 8192", "hbm", "memory"),
            ("gemm --tile 32x32x64", "copy_in", "compute"),
            ("add", "hbm", "memory"),
            ("add --elements 64", "launch", "memory"),
            ("attention --head-dim 64", "vector", "compute"),
            ("attention --card a100-80g", "cube", "compute"),
        ]:
            with self.subTest(line):
                kernel = self.kernel(line)
                self.assertEqual((kernel["limit"], kernel["roofline"]["side"]), (limit, side))
                self.assertLess(kernel["roofline"]["reached_flops_per_s"], kernel["roofline"]["roof_flops_per_s"])

    def test_a_tile_sets_the_waves_and_the_buffers(self):
        kernel = self.kernel("gemm --card ascend-910b3 -m 1024 -n 1024 --tile 128x256x64")
        self.assertEqual((kernel["tiles"], kernel["waves"]), (32, 2))
        self.assertEqual(kernel["buffers"]["L1"], {"used_bytes": 2 * (128 + 256) * 64 * 2, "size_bytes": 512 * 1024})

    def test_one_buffer_or_a_slow_clock_costs_time(self):
        for kind in ("gemm", "add", "attention", "matmul-bias-silu"):
            with self.subTest(kind):
                self.assertGreater(self.kernel(f"{kind} --no-double-buffer")["time_s"], self.kernel(kind)["time_s"])
        cube_s = [self.kernel(f"gemm --tile 128x256x64 --clock {clock}")["busy_s"]["cube"] for clock in (1, 0.5)]
        self.assertAlmostEqual(cube_s[1] / cube_s[0], 2)

    def test_fusion_saves_two_launches_and_two_trips_through_hbm(self):
        fused, unfused = self.emulated("matmul-bias-silu"), self.emulated("matmul-bias-silu --unfused")
        self.assertEqual((fused["time_s"], unfused["time_s"]), (fused["fused_s"], fused["unfused_s"]))
        self.assertLess(fused["time_s"], unfused["time_s"])
        moved = [sum(kernel["hbm_bytes"] for kernel in each["kernels"]) for each in (fused, unfused)]
        self.assertEqual(moved[1] - moved[0], 4 * 2048 * 2048 * 2)

    def test_each_ranked_tile_can_be_asked_for(self):
        for line in ("gemm -m 100 -n 200 -k 8192", "attention --seq 300", "add"):
            tuned = self.emulated(f"{line} --tune")
            times = [tiling["time_s"] for tiling in tuned["tilings"]]
            self.assertGreater(len(times), 2)
            self.assertEqual(times, sorted(times))
            self.assertEqual(times[0], tuned["time_s"])
            for tiling in tuned["tilings"]:
                self.assertEqual(self.kernel(f"{line} --tile {tiling['tile']}")["time_s"], tiling["time_s"])

    def test_the_host_computes_and_checks_each_kind(self):
        for line in (
            "gemm -m 70 -n 33 -k 300",
            "gemm -m 70 -n 33 -k 300 --layout nn",
            "gemm -m 70 -n 33 -k 300 --layout tn",
            "gemm -m 1 -n 1 -k 1",
            "matmul-bias-silu -m 70 -n 33 -k 300",
            "matmul-bias-silu -m 70 -n 33 -k 300 --unfused",
            "add --elements 1001",
            "attention --seq 150 --head-dim 40",
            "attention --seq 150 --head-dim 40 --backward",
            "attention --seq 150 --head-dim 40 --backward --no-causal",
        ):
            for dtype, most in (("fp32", 1e-5), ("fp16", 2**-10), ("bf16", 2**-7)):
                with self.subTest(line=line, dtype=dtype):
                    host = self.host(f"{line} --dtype {dtype}")
                    self.assertTrue(host["passed"])
                    self.assertLess(host["error"], most)

    def test_fp16_sums_lose_more_as_they_grow(self):
        short, long = (self.host(f"gemm -m 32 -n 32 -k {k} -d fp16")["accumulation"] for k in (256, 4096))
        # Roundings add up as a random walk, so sixteen times the terms give four times the error.
        self.assertAlmostEqual(long["fp16_error"] / short["fp16_error"], 4, delta=1)
        # fp32 has 13 more bits.
        self.assertAlmostEqual(long["fp16_error"] / long["fp32_error"] / 2**13, 1, delta=0.5)

    def test_bad_input_names_its_cause(self):
        for line, *fragments in [
            ("gemm --tile 256x256x64", "L0C needs 256", "has 128"),
            ("gemm --tile 128x256x512", "L1 needs 768", "has 512"),
            ("add --tile 65536", "UB needs 768", "has 192"),
            ("attention --tile 128x2048", "L1 needs", "UB needs"),
            ("gemm --tile 128x256", "MxNxK"),
            ("gemm --tile 0x16x16", "MxNxK"),
            ("gemm --tile 100x128x64", "multiple of 16"),
            ("gemm -k 32 --tile 128x128x16x4", "cannot be split"),
            ("atention", "did you mean attention?"),
            ("add -m 5", "-m has no effect on add", "--elements"),
            ("gemm --backward", "--backward has no effect"),
            ("gemm -m 0", "-m"),
            ("gemm -m 16777216 -n 16777216 --batch 16777216", "make it smaller"),
            ("gemm -m 16384 -n 16384 -k 16384 --host", "--host takes at most"),
            ("gemm --card ascend-910a --dtype bf16", "has no bf16"),
            ("gemm --card a99", "no such card"),
            ("gemm --clock 1800", "--clock"),
        ]:
            with self.subTest(line):
                self.assert_one_error(shardlab("kernel", *line.split()), *fragments)
