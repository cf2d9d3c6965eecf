#!/usr/bin/env python3
"""Fine-tune the stored reference models in float64 and record what any sharding plan must reproduce.

usage: make_fine_tuning_reference.py      (needs torch, transformers, peft, numpy)

Each case of fine_tuning/cases.json becomes a folder beside it: expected.json, and for LoRA the adapter that the run
starts from, as peft saves it. Every sample runs through the model alone, with no padding and no attention mask.
"""

import json
from pathlib import Path

import numpy as np
import peft
import torch
import transformers
from make_reference import load, optimize, worst

HERE = Path(__file__).resolve().parent
# The decay is large enough for a few steps to show which parameters it reaches.
JOB = {"steps": 4, "seq": 32, "global_batch": 16, "lr": 0.003, "betas": [0.9, 0.95], "eps": 1e-8}
JOB |= {"weight_decay": 1.0, "clip": 1.0}

Sample = list[int]  # its length, and its prompt's


def draw_lengths(count: int, seed: int) -> list[Sample]:
    """Mostly short, with the edge cases: one token, a whole sequence, one that is cut, and one that is all prompt."""
    rng = np.random.default_rng(seed)
    lengths = [int(length) for length in rng.integers(2, 24, size=count)]
    samples = [[length, int(rng.integers(0, length))] for length in lengths]
    samples[3], samples[8], samples[13], samples[21] = [1, 0], [32, 5], [45, 20], [6, 6]
    return samples


def sequences_of(job: dict) -> list[list[Sample]]:
    """Packing puts each sample in the first sequence that has room."""
    seq = job["seq"]
    sequences: list[list[Sample]] = []
    for length, prompt in job.get("lengths", [[seq, 0]]):
        sample = [min(length, seq), min(prompt, seq)]
        roomy = [each for each in sequences if sum(tokens for tokens, _ in each) + sample[0] <= seq]
        if roomy and job.get("batching") == "pack":
            roomy[0].append(sample)
        else:
            sequences.append([sample])
    return sequences


def save_adapter(base: Path, config: dict, folder: Path, seed: int) -> None:
    torch.manual_seed(seed)
    model = peft.get_peft_model(load(base, torch.float32), peft.LoraConfig(task_type="CAUSAL_LM", **config))
    with torch.no_grad():  # a zero B would hide A, and an exact copy would hide a saved module that is never read
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += 0.05 * torch.randn_like(parameter)
    model.peft_config["default"].base_model_name_or_path = base.name
    model.to(torch.bfloat16).save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()


def fine_tune(case: dict, job: dict, adapter: Path | None, dtype: torch.dtype) -> dict:
    tokens = torch.from_numpy(np.load(HERE / case["model"] / "tokens.npy").astype(np.int64))
    model = load(HERE / case["model"], dtype)
    parameters = sum(p.numel() for p in model.parameters())
    for module in case.get("frozen_modules", []):
        model.get_submodule(module).requires_grad_(False)
    if adapter:
        model = peft.PeftModel.from_pretrained(model, adapter, is_trainable=True).to(dtype)
    sequences, batch = sequences_of(job), job["global_batch"]

    def loss_at(step: int) -> torch.Tensor:
        logits, labels = [], []
        for index in range(step * batch, (step + 1) * batch):
            start = index * job["seq"]
            for length, prompt in sequences[index % len(sequences)]:
                logits.append(model(tokens[None, start : start + length]).logits[0, prompt:])
                labels.append(tokens[start + 1 + prompt : start + 1 + length])
                start += length
        return torch.nn.functional.cross_entropy(torch.cat(logits).to(dtype), torch.cat(labels))

    trainable = sum(p.numel() for p in model.parameters() if p.requires_grad)
    return {**optimize(model, job, loss_at), "parameters": parameters, "trainable_parameters": trainable}


def main() -> None:
    for name, case in json.loads((HERE / "fine_tuning/cases.json").read_text()).items():
        folder, job = HERE / "fine_tuning" / name, JOB | case["train"]
        folder.mkdir(exist_ok=True)
        if "samples" in case:
            job["lengths"] = draw_lengths(case["samples"], case["seed"])
        if "peft" in case:
            save_adapter(HERE / case["model"], case["peft"], folder, case["seed"])
        adapter = folder if "peft" in case else None
        exact = fine_tune(case, job, adapter, torch.float64)
        drift = {"fp32": worst(fine_tune(case, job, adapter, torch.float32), exact)}
        made_with = f"torch {torch.__version__}, transformers {transformers.__version__}, peft {peft.__version__}"
        expected = {"made_with": made_with, "model": case["model"], "train": job, **exact}
        expected["pytorch_own_relative_error"] = drift
        lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items()]
        (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
        print(name, exact["trainable_parameters"], exact["loss"], drift)


if __name__ == "__main__":
    main()
