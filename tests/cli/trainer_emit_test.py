"""A LLaMA-Factory file or a DeepSpeed config that comes out is the one that went in, bar its plan."""

import json
import subprocess
from pathlib import Path

from binary import ROOT, command_line, figures, shardlab
from trainer_jobs import EXAMPLE, SWIFT, JobTest, pick

JOB = """# Mine
model_name_or_path: 'Qwen/Qwen2.5-0.5B'
run_name: "010"
dataset:
- "2024"
per_device_train_batch_size:   1   # it's small
gradient_accumulation_steps: 8
bf16: true

### the end
"""
CONFIG = """{
\t"train_batch_size": "auto",
\t"bf16": {"enabled": "auto"},
\t"optimizer": {"type": "Lamb", "params": {"lr": "auto", "max_coeff": 0.3}},
\t"scheduler": {"type": "OneCycle", "params": {"cycle_min_lr": 1e-5}},
\t"zero_optimization": {
\t\t"stage": 1,
\t\t"reduce_bucket_size": 5e8
\t}
}"""
SMALL = ["--model", "llama-3.2-1b", "--seq", "512"]


class EmitTest(JobTest):
    def emitted(self, form, *words):
        done = subprocess.run(command_line("import", *words, "--emit", form), capture_output=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.decode()

    def new(self, form, *settings):
        words = [word for setting in settings for word in ("--set", setting)]
        profile = "deepspeed" if form == "deepspeed" else "transformers"
        words = [*SMALL, "--framework", profile, *words]
        text = self.emitted(form, self.write("empty.yaml", "{}"), *words)
        again = self.document("estimate", self.write("emitted", text), "--model", "llama-3.2-1b")
        self.assertEqual(figures(again), figures(self.document("estimate", *words)))
        return text

    def test_the_same_plan_gives_the_same_bytes(self):
        for job in (
            EXAMPLE,
            self.write("job.yaml", JOB),
            self.write("saved.yaml", "\ufeff" + JOB.replace("\n", "\r\n")),
        ):
            self.assertEqual(self.emitted("llamafactory", job, "--cards", "16").encode(), Path(job).read_bytes())
        for config in (self.write("ds.json", CONFIG), *(ROOT / "tests/samples/deepspeed").iterdir()):
            self.assertEqual(self.emitted("deepspeed", str(config), *SMALL).encode(), Path(config).read_bytes())

    def test_only_the_plans_options_change(self):
        wanted = JOB.replace("  1   #", "  4   #").replace("steps: 8", "steps: 2")
        wanted = wanted.replace("bf16: true\n", "bf16: true\ndisable_gradient_checkpointing: true\n")
        for end in ("\n", "\r\n"):
            job = self.write("job.yaml", JOB.replace("\n", end))
            self.assertEqual(
                self.emitted("llamafactory", job, "--micro-batch", "4", "--recompute", "none"),
                wanted.replace("\n", end),
            )

    def test_a_config_keeps_its_optimizer_its_scheduler_and_its_autos(self):
        text = self.emitted("deepspeed", self.write("ds.json", CONFIG), *SMALL, "--zero", "2")
        self.assertEqual(text, CONFIG.replace('"stage": 1', '"stage": 2'))

    def test_a_config_that_names_its_dtype_names_the_new_one(self):
        config = self.write("ds.json", '{"train_batch_size": "auto", "fp16": {"enabled": true}}')
        again = json.loads(self.emitted("deepspeed", config, *SMALL, "--dtype", "bf16"))
        self.assertEqual(pick(again, "fp16", "bf16"), [{"enabled": False}, {"enabled": True}])

    def test_a_config_carries_what_only_the_script_can_set(self):
        plan = ["--zero", "3", "--micro-batch", "2", "--recompute", "full", "--set", "plan.offload=optimizer"]
        config = self.write("ds.json", CONFIG)
        text = self.emitted("deepspeed", config, *SMALL, *plan)
        self.assertEqual(json.loads(text)["shardlab"], {"plan.micro_batch": 2, "plan.recompute": "full"})
        again = self.document("estimate", self.write("new.json", text), *SMALL)
        self.assertEqual(figures(again), figures(self.document("estimate", config, *SMALL, *plan)))

    def test_a_named_config_that_must_change_moves_inside(self):
        self.write("ds.json", CONFIG)
        job = self.write("job.yaml", "deepspeed: ds.json  # ours\n" + JOB)
        self.assertIn("deepspeed: ds.json", self.emitted("llamafactory", job, "--micro-batch", "2"))
        inside, rest = self.emitted("llamafactory", job, "--zero", "2").split("  # ours\n")
        self.assertEqual(rest, JOB)
        self.assertEqual(
            json.loads(inside.removeprefix("deepspeed:")), json.loads(CONFIG.replace('"stage": 1', '"stage": 2'))
        )

    def test_a_config_inside_the_job_is_changed_in_place(self):
        job = JOB + "deepspeed:\n  zero_optimization:\n    stage: 1  # for now\n  bf16: {enabled: auto}\n"
        self.assertEqual(
            self.emitted("llamafactory", self.write("job.yaml", job), "--zero", "2"),
            job.replace("stage: 1", "stage: 2"),
        )

    def test_a_changed_file_estimates_as_its_plan(self):
        job = self.write("job.yaml", JOB)
        for plan in (
            ["--cards", "4", "--zero", "2", "--set", "train.lengths.mean=300"],
            ["--zero", "3", "--dtype", "fp16", "--set", "plan.fuse_loss=true", "--set", "plan.offload=optimizer"],
            ["--set", "train.lora=false", "--set", "precision.master=false"],
        ):
            again = self.document("estimate", self.write("new.yaml", self.emitted("llamafactory", job, *plan)))
            self.assertEqual(figures(again), figures(self.document("estimate", job, *plan)), plan)

    def test_a_stock_config_is_named(self):
        job = JOB + "deepspeed: examples/deepspeed/ds_z3_config.json\n"
        text = self.emitted("llamafactory", self.write("job.yaml", job), "--set", "plan.offload=optimizer,weights")
        self.assertEqual(text, job.replace("z3_config", "z3_offload_config"))

    def test_a_script_that_overrides_the_file_is_refused(self):
        self.write("job.yaml", JOB)
        script = self.script("llamafactory-cli train job.yaml per_device_train_batch_size=2")
        self.assertEqual(self.emitted("llamafactory", script), JOB)
        self.assert_one_error(
            shardlab("import", script, "--micro-batch", "4", "--emit", "llamafactory"), "plan.micro_batch"
        )

    def test_another_tools_job_keeps_its_warm_up_and_its_dropout(self):
        text = self.emitted("llamafactory", self.script(f"{SWIFT} --warmup_ratio 0.05 --lora_dropout 0.2"))
        for line in ("warmup_ratio: 0.05", "lora_dropout: 0.2", "model_name_or_path: Qwen/Qwen2.5-0.5B-Instruct"):
            self.assertIn(f"\n{line}", text)
        self.assertNotIn("warmup_steps", text)

    def test_a_new_config_starts_under_tensor_parallelism(self):
        config = json.loads(self.new("deepspeed", "plan.tp=2", "plan.zero=1"))
        self.assertNotIn("train_batch_size", config)
        self.assertEqual(pick(config, "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"), [1, 64 // 4])
        self.assertIn('"stage3_gather_16bit_weights_on_model_save": true', self.new("llamafactory", "plan.tp=2"))

    def test_a_new_config_has_the_schedule(self):
        self.assertNotIn("scheduler", self.new("deepspeed"))
        for shape, kind in (("constant", "WarmupLR"), ("linear", "WarmupDecayLR"), ("cosine", "WarmupCosineLR")):
            text = self.new("deepspeed", f"train.lr_schedule={shape}", "train.warmup_steps=10", "train.steps=200")
            scheduler = json.loads(text)["scheduler"]
            self.assertEqual(
                [scheduler["type"], *pick(scheduler["params"], "warmup_type", "warmup_num_steps")], [kind, "linear", 10]
            )
            self.assertEqual(scheduler["params"].get("total_num_steps"), None if shape == "constant" else 200)

    def test_the_update_and_the_master(self):
        self.assertIn('"torch_adam": true', self.new("deepspeed", "plan.fuse_update=false"))
        self.assertIn("\noptim: adamw_torch\n", self.new("llamafactory", "plan.fuse_update=false"))
        self.assertIn("plan.software_year: 2024", self.new("llamafactory", "plan.software_year=2024"))
        pure = self.new("llamafactory", "precision.master=false")
        self.assertIn("\npure_bf16: true\n", pure)
        self.assertNotIn("deepspeed", pure)
        for form in ("deepspeed", "llamafactory"):
            words = [self.write("empty.yaml", "{}"), *SMALL, "--zero", "2", "--set", "precision.master=false"]
            words += ["--set", "precision.grad_dtype=same"]
            self.assert_one_error(shardlab("import", *words, "--emit", form), "no fp32 copy")

    def test_a_tied_model_with_a_frozen_embedding_trains_its_last_norm(self):
        text = self.new("llamafactory", "train.freeze=embedding")
        self.assertIn("\nfreeze_extra_modules: norm\n", text)
        self.assertNotIn("train.freeze", text)
