#!/usr/bin/env python3
"""Train a tiny model of each family, export it, and hold transformers' loss on the next batch to shardlab's.

Each is trained in full, with frozen parts, and with LoRA, whose adapters peft loads.

usage: check_export.py [BINARY]      (needs torch, transformers, peft, safetensors, numpy)
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
import transformers
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parent.parent
SEQ, BATCH, STEPS = 32, 4, 3
TOLERANCE = 2e-5
FINE_TUNES: dict[str, dict[str, Any]] = {
    "in full": {},
    "partly frozen": {"freeze": ["embedding", "layers 0-0"]},
    "LoRA": {"lora": {"rank": 2, "alpha": 5}},
    "LoRA with whole parts": {"lora": {"targets": ["out"], "also_train": ["embedding", "head"]}, "freeze": "layers 0"},
}


def shardlab(*words: object) -> dict[str, Any]:
    binary = sys.argv[1] if len(sys.argv) > 1 else ROOT / "build/shardlab"
    done = subprocess.run([binary, *map(str, words), "--json"], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return dict(json.loads(done.stdout))


def load_export(out: Path) -> Any:
    adapter = out / "adapter_config.json"
    base = json.loads(adapter.read_text())["base_model_name_or_path"] if adapter.exists() else out
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        base, dtype=torch.float32, output_loading_info=True
    )
    if any(report.values()):
        sys.exit(f"{base}: {report}")
    return peft.PeftModel.from_pretrained(model, out) if adapter.exists() else model


def relative_error(original: Path, fine_tune: dict[str, Any], scratch: Path) -> float:
    train = {"seq": SEQ, "global_batch": BATCH, "lr": 0.003, "data": str(original / "tokens.npy"), **fine_tune}
    job = {"model": str(original), "precision": {"dtype": "fp32"}, "train": train, "checkpoint": {"dir": "ckpt"}}
    (scratch / "job.json").write_text(json.dumps(job))
    shardlab("run", scratch / "job.json", "--steps", STEPS, "--cards", 4, "--tp", 2, "--zero", 1)
    for file in scratch.glob("ckpt/step-*/*.safetensors"):
        load_file(file)
    shardlab("export", scratch / "ckpt", scratch / "out")
    ours = shardlab("run", scratch / "job.json", "--steps", STEPS + 1, "--cards", 1, "--resume")["steps"][0]["loss"]

    model = load_export(scratch / "out").eval()
    tokens = np.load(original / "tokens.npy").astype(np.int64)
    starts = [(STEPS * BATCH + sample) * SEQ for sample in range(BATCH)]
    window = torch.from_numpy(np.stack([tokens[start : start + SEQ + 1] for start in starts]))
    with torch.no_grad():
        logits = model(window[:, :-1]).logits
    theirs = torch.nn.functional.cross_entropy(logits.flatten(0, 1).double(), window[:, 1:].flatten()).item()
    return float(abs(ours / theirs - 1))


def load_tower(original: Path, scratch: Path) -> None:
    """Its patches are noise that only shardlab draws, so no loss is compared."""
    expected = json.loads((original / "expected.json").read_text())
    train = {**expected["train"], "steps": 1, "data": str(original / "tokens.npy")}
    model = {"from": str(original), **expected.get("model", {})}
    (scratch / "job.json").write_text(json.dumps({"model": model, "train": train, "checkpoint": {"dir": "ckpt"}}))
    shardlab("run", scratch / "job.json", "--cards", 1)
    shardlab("export", scratch / "ckpt", scratch / "out")
    _, report = transformers.AutoModelForImageTextToText.from_pretrained(scratch / "out", output_loading_info=True)
    if any(report.values()):
        sys.exit(f"{original.name}: {report}")


def models_in(folder: Path) -> list[Path]:
    return sorted(config.parent for config in folder.glob("*/config.json"))


def main() -> int:
    references = ROOT / "tests/reference"
    errors = []
    for original in models_in(references) + models_in(references / "families"):
        if original.name.endswith("_mtp"):  # transformers lacks those layers
            continue
        for name, fine_tune in FINE_TUNES.items():
            with tempfile.TemporaryDirectory() as scratch:
                errors.append(relative_error(original, fine_tune, Path(scratch)))
            print(f"{original.name}, {name}: the losses differ by {errors[-1]:.1e}")
    for original in models_in(references / "towers"):
        with tempfile.TemporaryDirectory() as scratch:
            load_tower(original, Path(scratch))
        print(f"{original.name}: every tensor loads")
    return 0 if all(error <= TOLERANCE for error in errors) else 1


if __name__ == "__main__":
    sys.exit(main())
