"""The framework that an answer is for, and what it can launch."""

import json
import re

from binary import ROOT, BinaryTest, figures, shardlab

SMALL = ["--model", "llama-2-7b", "--set", "model.layers=8"]


def sets(remedy):
    return [word for setting in remedy["settings"] for word in ("--set", setting)]


class UsualFramework(BinaryTest):
    def test_it_is_the_one_that_the_job_would_run_under(self):
        lora = ["--set", "train.lora=true"]
        for options, framework in [
            ([], "mindspeed"),
            (["--card", "atlas-350", "--zero", "1", "--tp", "2", "--pp", "2"], "mindspeed"),
            (["--card", "h100-80g", "--zero", "1"], "megatron"),
            (["--zero", "2"], "deepspeed"),
            (["--card", "a100-80g", "--zero", "3"], "deepspeed"),
            (["--zero", "1", "--set", "plan.fuse_loss=true"], "deepspeed"),
            (lora, "transformers"),
            ([*lora, "--zero", "3"], "transformers"),
            ([*lora, "--pp", "2"], "mindspeed"),
            (["--set", "precision.master=false"], "transformers"),
        ]:
            with self.subTest(options):
                estimate = self.document("estimate", *SMALL, *options)
                self.assertEqual((estimate["plan"]["framework"], estimate["launch_fault"]), (framework, None))
                self.assertEqual(estimate["defaults"]["plan.framework"], framework)
                named = self.document("estimate", *SMALL, *options, "--framework", framework)
                self.assertEqual(figures(estimate), figures(named))

    def test_the_verdict_names_it_and_calls_generic_ideal(self):
        text = self.output("estimate", *SMALL)
        self.assertIn("Fits under mindspeed.", text)
        self.assertIn("No framework is named", text)
        self.assertNotIn("No framework is named", self.output("estimate", *SMALL, "--framework", "mindspeed"))
        for command in ["estimate", "plan"]:
            self.assertIn("generic (ideal)", self.output(command, *SMALL, "--framework", "generic"))

    def test_require_fit_fails_a_plan_that_cannot_be_launched(self):
        job = ["estimate", *SMALL, "--zero", "3", "--pp", "2"]
        self.assertIn("Fits, but deepspeed cannot launch a pipeline", self.output(*job))
        self.output(*job, "--require-fit", status=3)
        self.output(*job, "--framework", "generic", "--require-fit")
        allocator = ["--set", "cluster.allocator=expandable", "--set", "cluster.max_split_mib=512", "--require-fit"]
        self.output("estimate", *SMALL, *allocator, status=3)
        self.output("estimate", *SMALL, *allocator, "--card", "a100-80g")

    def test_shipped_scenarios_name_a_framework_that_launches_them(self):
        for scenario in self.document("list")["scenarios"]:
            with self.subTest(scenario["name"]):
                estimate = self.document("estimate", scenario["name"], "--require-fit")
                self.assertNotIn("plan.framework", estimate["defaults"])
                self.assertNotEqual(estimate["plan"]["framework"], "generic")


class Search(BinaryTest):
    def test_each_plan_is_labelled_with_its_own_framework(self):
        found = self.document("plan", *SMALL, "--top", "20")
        self.assertEqual(found["frameworks"], ["mindspeed", "deepspeed"])
        self.assertEqual({entry["framework"] for entry in found["plans"]}, {"mindspeed", "deepspeed"})
        times = [entry["estimate"]["step_s"] for entry in found["plans"]]
        self.assertEqual(times, sorted(times))
        self.assertEqual(found["front"][0]["estimate"]["step_s"], times[0])
        for entry in found["plans"]:
            self.assertEqual(entry["framework"], "deepspeed" if entry["plan"]["zero"] >= 2 else "mindspeed")
            self.assertIsNone(entry["estimate"]["launch_fault"])

    def test_lora_is_searched_under_transformers_unless_it_cannot_launch_what_is_held(self):
        lora = ["plan", *SMALL, "--set", "train.lora=true"]
        self.assertEqual({entry["framework"] for entry in self.document(*lora)["plans"]}, {"transformers"})
        self.assertEqual({entry["framework"] for entry in self.document(*lora, "--pp", "2")["plans"]}, {"mindspeed"})

    def test_compare_gives_each_card_its_own(self):
        for named in [["--zero", "1"], ["--framework", "mindspeed"], ["--framework", "megatron"]]:
            found = self.document("plan", *SMALL, "--compare", "h100-80g,ascend-910b3", *named)
            winners = {entry["card"]: entry["framework"] for entry in found["plans"]}
            self.assertEqual(winners, {"h100-80g": "megatron", "ascend-910b3": "mindspeed"})


class MakingRoom(BinaryTest):
    def remedies(self, *job):
        remedies = self.document("estimate", *job)["out_of_memory"]["remedies"]
        for remedy in remedies:
            cured = self.document("estimate", *job, *sets(remedy), "--require-fit")
            self.assertEqual(cured["step_s"], remedy["step_s"])
        return [remedy["settings"] for remedy in remedies]

    def test_mindspeed_is_offered_tp_and_pp(self):
        remedies = self.remedies("--model", "llama-2-13b", "--zero", "1")
        self.assertCountEqual(remedies, [["plan.pp=8"], ["plan.tp=4", "plan.sp=true"]])

    def test_megatrons_fused_loss_is_no_cure_for_the_logits(self):
        job = ["--model", "qwen2.5-1.5b", "--card", "ascend-910b4", "--zero", "1", "--seq", "16384"]
        remedies = self.remedies(*job, "--recompute", "full")
        self.assertTrue(remedies)
        self.assertNotIn("plan.fuse_loss=true", [setting for remedy in remedies for setting in remedy])

    def test_more_cards_come_with_a_layout_that_uses_them(self):
        self.assertIn("cluster.cards=16", self.remedies("--model", "qwen2.5-32b", "--cards", "2", "--zero", "1")[0])

    def test_a_recovery_stays_within_the_framework(self):
        job = ["run", "--model", "llama-2-7b", "--zero", "1", "--steps", "1", "--set", "recovery.on_oom=shard_more"]
        for framework, change in [("mindspeed", "split by tp 2 and pp 1"), ("deepspeed", "ZeRO is now at stage 2")]:
            run = self.document(*job, "--framework", framework, "--set", "cluster.hbm=48GiB")
            self.assertIn(change, next(event["message"] for event in run["events"] if event["kind"] == "shard_more"))

    def test_sharding_the_weights_also_shards_their_loading(self):
        job = ["run", "qwen2-72b-lora", "--zero", "2", "--steps", "1", "--set", "recovery.on_oom=shard_more"]
        self.assertEqual(self.document(*job)["status"], "completed")


class InheritedProfile(BinaryTest):
    JOBS = (
        ["tiny-llama", "--zero", "1"],
        [ROOT / "examples/ds_zero2.json", "--model", "llama-2-13b", "--seq", "1024"],
        [ROOT / "examples/pretrain_llama2_13b.sh"],
        [ROOT / "examples/qwen2_72b_lora.yaml", "--model", "qwen2.5-7b"],
    )

    def answer(self, words, framework, name):
        """What the command gives, without the profile's name and the remark that would carry it."""
        done = shardlab(*words, "--framework", framework)
        text = done.stdout
        if text.startswith("{"):
            document = json.loads(text)
            document.get("shardlab", {}).pop("plan.framework", None)
            text = json.dumps(document, indent=1)
        text = re.sub(r"(?m)^\+?# shardlab: plan.framework: .*\n", "", text)
        notes = [line for line in done.stderr.splitlines() if line.startswith("shardlab:")]
        return done.returncode, "\n".join([text, *notes]).replace(str(framework), name).replace("our-own", name)

    def test_a_file_that_is_only_from_a_profile_answers_as_it_does(self):
        path = self.new_folder() / "our-own.yaml"
        commands = [["estimate", "--json"], ["import", "--json"]]
        commands += [["import", "--emit", name] for name in ["megatron", "mindspeed", "deepspeed", "llamafactory"]]
        for name in sorted(file.stem for file in (ROOT / "configs/frameworks").glob("*.yaml")):
            path.write_text(f"from: {name}\n")
            for words in ([*command, *job] for command in commands for job in self.JOBS):
                with self.subTest(name, words=words):
                    status, text = self.answer(words, name, name)
                    self.assertEqual(self.answer(words, path, name), (status, text))
                    self.assertTrue(status == 0 or "--emit" in words, text)


class UnknownLengths(BinaryTest):
    JOB = ("estimate", "--model", "llama-3-8b", "--zero", "3")

    def test_the_verdict_is_the_longest_sample_that_fits(self):
        unknown = [*self.JOB, "--seq", "32768", "--set", "train.lengths_unknown=true"]
        tokens = self.document(*unknown)["fits_up_to_tokens"]
        self.assertTrue(self.document(*self.JOB, "--seq", str(tokens))["fits"])
        self.assertFalse(self.document(*self.JOB, "--seq", str(tokens + 64))["fits"])
        self.assertIn(f"Fits up to {tokens} tokens a sample", self.output(*unknown))
        run = self.document("run", *unknown[1:], "--steps", "1")
        self.assertEqual((run["status"], run["job"]["train"]["seq"]), ("completed", tokens))
        for known in ["train.batching=pack", "train.batching=pad_to_seq", "train.lengths=[32768]", "plan.zero=0"]:
            self.assertIsNone(self.document(*unknown, "--set", known)["fits_up_to_tokens"], known)


class Documents(BinaryTest):
    def test_the_job_of_an_answer_is_a_scenario_with_the_same_figures(self):
        path = self.new_folder() / "job.json"
        found = self.document("plan", *SMALL, "--cards", "4")
        run = self.document("run", "tiny-llama", "--steps", "1")
        for job, estimate in [
            (found["job"], found["plans"][0]["estimate"]),
            (run["job"], self.document("estimate", "tiny-llama")),
        ]:
            path.write_text(json.dumps(job))
            self.assertEqual(figures(self.document("estimate", path)), figures(estimate))
        self.assertEqual(found["job"]["cluster"]["card"], "ascend-910b3")

    def test_a_refusal_is_a_document_too(self):
        path = self.new_folder() / "job.yaml"
        for text, place in [
            ("model: gpt2\nplan:\n  zero: 7\n", {"file": str(path), "line": 3, "key": "plan.zero"}),
            ("model: gpt2\nplan: [\n", {"file": str(path), "line": 3}),
        ]:
            path.write_text(text)
            done = shardlab("estimate", path, "--json")
            error = json.loads(done.stdout)["error"]
            self.assertIn(error.pop("message"), done.stderr)
            self.assertEqual((done.returncode, error), (2, place))
        self.assertEqual(list(self.document("estimate", "--frob", status=2)["error"]), ["message"])
