"""No output takes the place of a job's file, or of another output."""

import os
import shutil
import stat

from binary import ROOT, TINY, BinaryTest, shardlab

FILES = {
    "job.yaml": "{model: shape/config.json, cluster: {card: card.yaml}, train: {seq: 16, data: corpus.txt}}\n",
    "card.yaml": "from: base-card.yaml\n",
    "base-card.yaml": "from: ascend-910b3\n",
    "profile.yaml": "from: base-profile.yaml\n",
    "base-profile.yaml": "from: generic\n",
    "corpus.txt": "some text\n",
    "lf.yaml": "{model_name_or_path: ./hf, stage: pt, do_train: true, finetuning_type: full, deepspeed: ds.json, "
    "cutoff_len: 16, bf16: true}\n",
    "ds.json": '{"zero_optimization": {"stage": 2}}\n',
    "layout.sh": "TP=2\n",
    "pretrain.sh": (ROOT / "examples/pretrain_llama2_13b.sh").read_text().replace("TP=2", "source layout.sh"),
}


class Outputs(BinaryTest):
    def setUp(self):
        self.folder = self.new_folder()
        for name, text in FILES.items():
            (self.folder / name).write_text(text)
        shutil.copytree(ROOT / "tests/reference/llama", self.folder / "hf")
        (self.folder / "shape").mkdir()
        shutil.copy(self.folder / "hf/config.json", self.folder / "shape")

    def contents(self):
        return {file: file.read_bytes() for file in self.folder.rglob("*") if file.is_file()}

    def succeed(self, line):
        return self.output(*line.split(), cwd=self.folder)

    def assert_all_refused(self, cause, *lines):
        before = self.contents()
        for line in lines:
            with self.subTest(line):
                self.assert_one_error(shardlab(*line.split(), cwd=self.folder), cause)
        self.assertEqual(self.contents(), before)

    def test_a_file_that_another_names(self):
        self.assert_all_refused(
            "one of the inputs",
            "estimate job.yaml --trace shape/config.json",
            "estimate job.yaml --trace base-card.yaml",
            "estimate job.yaml --report corpus.txt",
            "plan job.yaml --framework profile.yaml --report base-profile.yaml",
            "drill job.yaml --mtbf 8h --trace card.yaml",
            "estimate lf.yaml --cards 2 --trace ds.json",
            "estimate pretrain.sh --card ascend-910b3 --trace layout.sh",
        )

    def test_a_link_to_one(self):
        (self.folder / "soft.json").symlink_to("base-card.yaml")
        os.link(self.folder / "base-card.yaml", self.folder / "hard.json")
        os.link(self.folder / "corpus.txt", self.folder / "data.csv")
        lines = (f"run job.yaml --metrics {name}" for name in ("soft.json", "hard.json", "data.csv"))
        self.assert_all_refused("one of the inputs", *lines)

    def test_a_models_folder_read_or_not(self):
        (self.folder / "hf/model.safetensors").rename(self.folder / "blob")
        (self.folder / "hf/model.safetensors").symlink_to("../blob")
        (self.folder / "hf/tokenizer.json").write_text("{}")
        names = ("hf/model.safetensors", "blob", "hf/tokenizer.json", "hf/model.safetensors.index.json")
        self.assert_all_refused("one of the inputs", *(f"estimate --model hf --seq 16 --trace {n}" for n in names))
        for _ in range(2):
            self.succeed("estimate --model hf --seq 16 --trace hf/trace.json")

    def test_a_checkpoint_and_an_adapter(self):
        job = "--model hf --seq 16 --cards 1 --steps 1 --global-batch 1"
        run = f"run {job} --set train.lora.rank=2 --set checkpoint.dir=ck"
        self.succeed(f"{run} --metrics m.csv")
        self.succeed("export ck adapter")
        os.link(self.folder / "ck/step-00000001/manifest.json", self.folder / "hard.json")
        self.assert_all_refused(
            "belongs to a checkpoint",
            f"estimate {job} --trace ck/step-00000001/card-00000.safetensors",
            f"{run} --resume --report ck/step-00000002",
            f"{run} --resume --report ck/.shardlab-lock",
            f"{run} --metrics hard.json",
        )
        self.assert_all_refused(
            "one of the inputs",
            f"estimate {job} --set train.lora.from=adapter --trace adapter/adapter_model.safetensors",
            f"run {job} --set checkpoint.dir=new/ck --report new",
        )
        self.succeed(f"{run} --resume --metrics ck/steps.csv --trace ck/step-1.json")

    def test_another_output(self):
        (self.folder / "ahead.json").symlink_to("t.json")
        (self.folder / "one.json").write_text("old")
        os.link(self.folder / "one.json", self.folder / "two.json")
        self.assert_all_refused(
            "the same file",
            "run tiny-llama --metrics ahead.json --trace t.json",
            "run tiny-llama --metrics one.json --trace two.json",
        )
        self.assert_all_refused("--export", "lesson saturation --export . --report broken.yaml")
        with (self.folder / "one.json").open("a") as out:
            done = shardlab("estimate", *TINY, "--trace", self.folder / "one.json", stdout=out)
        self.assert_one_error(done, "redirected to the same file")

    def test_a_replaced_file_keeps_its_mode(self):
        page = self.folder / "page.html"
        page.write_text("old")
        for mode in (0o600, 0o666):
            page.chmod(mode)
            self.output("estimate", *TINY, "--report", page)
            self.assertEqual(stat.S_IMODE(page.stat().st_mode), mode)
        self.assertIn("<html", page.read_text())

    def test_calibrate_replaces_only_a_fit_that_it_did_not_read(self):
        heading = "card,dtype,m,n,k,tflops\n"
        (self.folder / "g.csv").write_text(heading + "a100-80g,bf16,8192,8192,8192,200\n")
        self.succeed("calibrate g.csv --out fit")
        fit = self.folder / "fit/a100-80g.yaml"
        fit.chmod(0o600)
        self.succeed("calibrate g.csv --out fit")
        self.assertEqual(stat.S_IMODE(fit.stat().st_mode), 0o600)
        (self.folder / "c.csv").write_text("card,cards,nodes,op,bytes,time_us\nfit/a100-80g.yaml,8,1,all_reduce,8,9\n")
        self.assert_all_refused("one of the inputs", "calibrate g.csv c.csv --fit gemm_efficiency --out fit")
