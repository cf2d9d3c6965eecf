"""Holds the JSON Schema to the parser, with a validator that we did not write."""

import importlib.util
import json
import os
import unittest

from binary import ROOT, BinaryTest, shardlab

HAS_VALIDATOR = all(map(importlib.util.find_spec, ("jsonschema", "yaml")))


@unittest.skipUnless(HAS_VALIDATOR or os.environ.get("SHARDLAB_TEST_TOOLS") == "required", "needs jsonschema and yaml")
class Schema(BinaryTest):
    def setUp(self):
        self.read = importlib.import_module("yaml").safe_load
        kind = importlib.import_module("jsonschema").Draft7Validator
        schema = json.loads(self.output("generate", "schema"))
        kind.check_schema(schema)
        self.validator = kind(schema)

    def test_accepts_every_shipped_scenario_and_an_imported_one(self):
        files = [*ROOT.glob("configs/scenarios/*.yaml"), *ROOT.glob("configs/lessons/*/[bf]*.yaml")]
        self.assertGreater(len(files), 70)
        for text in [
            *(file.read_text() for file in files),
            self.output("import", ROOT / "examples/qwen2_72b_lora.yaml"),
        ]:
            self.validator.validate(self.read(text))

    def test_agrees_with_the_parser(self):
        file = self.new_folder() / "job.yaml"
        valid = ["plan: {zero: 3}", "plan: {zero: '3', flash: 'Yes'}", "plan.zero: 3", "precision: {dtype: BF16}"]
        valid += ["train: {lr: 3e-4, miniature: off}", "precision: {dtype: fp16, loss_scale: {window: 5}}"]
        valid += ["precision: {dtype: fp16, loss_scale: 128}", "train: {lora: true}", "train: {lora: {rank: 4}}"]
        invalid = ["plan: {zero: 4}", "plan: {zero: 1.5}", "plan: {zeero: 3}", "plans: {}", "plan: {flash: maybe}"]
        invalid += ["precision: {dtype: int8}", "train: {lr: fast}", "precision: {grad_dtype: fp8}", "plan: 3"]
        for line in valid + invalid:
            with self.subTest(line):
                file.write_text(f"model: gpt2\n{line}\n")
                self.assertEqual(shardlab("estimate", file).returncode == 0, line in valid)
                self.assertEqual(self.validator.is_valid(self.read(file.read_text())), line in valid)
