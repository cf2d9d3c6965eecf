from binary import BinaryTest, shardlab

JOB = ["estimate", "--model", "llama-2-7b", "--set", "cluster.hbm=1024GiB"]


class Outlook(BinaryTest):
    def test_days_count_whole_steps(self):
        tokens_per_step = 64 * 4096
        for typed, tokens in {"1T": 10**12, "1.5 b": 15 * 10**8, "2e9": 2 * 10**9, "1": 1}.items():
            estimate = self.document(*JOB, "--tokens", typed)
            steps = -(-tokens // tokens_per_step)
            self.assertEqual(estimate["training"]["tokens"], tokens)
            self.assertAlmostEqual(estimate["training"]["days"], steps * estimate["step_s"] / 86400)

    def test_refuses_what_is_no_count_of_tokens(self):
        for typed in ["0", "many", "1TB", "nan", "1e30", "1,5T"]:
            self.assert_one_error(shardlab(*JOB, "--tokens", typed), "--tokens", "1.4T")

    def test_the_bottleneck_is_what_the_scenario_was_built_to_suffer(self):
        cases = {
            "--zero 1": "Compute",
            "--set cluster.hbm=8GiB": "Memory",
            "--recompute full": "Recompute",
            "--zero 1 --micro-batch 8 --set train.lengths.mean=900": "Uneven lengths",
            "--pp 8 --global-batch 4": "The pipeline",
            "--cards 16 --zero 3 --set cluster.network_per_node=10Gb/s": "RoCE network",
            "--tp 8 --set cluster.card_links=false": "PCIe",
            "--tp 8 --card ascend-910b2": "HCCS",
        }
        for flags, cause in cases.items():
            with self.subTest(flags):
                self.assertIn(cause, self.document(*JOB, *flags.split())["bottleneck"])
