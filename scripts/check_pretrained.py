#!/usr/bin/env python3
"""Hold a real pretrained model to transformers: its loss on real text, and a few steps of fine-tuning under ZeRO-3.

usage: check_pretrained.py TEXT_FILE [MODEL]      (needs torch, transformers and numpy; MODEL is a hub name or a folder)
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

BINARY = Path(__file__).resolve().parent.parent / "build" / "shardlab"
STEPS, SEQ, BATCH, LR = 5, 128, 4, 5e-5
TOLERANCE = 1e-4


def pytorch_losses(folder: str, tokens: list[int]) -> list[float]:
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()  # eval turns dropout off
    optimizer = torch.optim.AdamW(model.parameters(), lr=LR, betas=(0.9, 0.95), weight_decay=0)
    losses = []
    for step in range(STEPS):
        starts = [(step * BATCH + sample) * SEQ for sample in range(BATCH)]
        window = torch.tensor([[tokens[(start + i) % len(tokens)] for i in range(SEQ + 1)] for start in starts])
        loss = torch.nn.functional.cross_entropy(model(window[:, :-1]).logits.flatten(0, 1), window[:, 1:].flatten())
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
    return losses


def shardlab_losses(folder: str, tokens: list[int]) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        np.save(Path(scratch) / "tokens.npy", np.array(tokens, dtype=np.int32))
        train = {"steps": STEPS, "seq": SEQ, "global_batch": BATCH, "lr": LR, "weight_decay": 0}
        scenario = {
            "model": folder,
            "cluster": {"cards": BATCH},
            "plan": {"zero": 3},
            "precision": {"dtype": "fp32"},
            "train": {**train, "data": "tokens.npy", "miniature": "off"},
        }
        path = Path(scratch) / "scenario.json"
        path.write_text(json.dumps(scenario))
        answer = subprocess.run([BINARY, "run", path, "--json"], check=True, stdout=subprocess.PIPE).stdout
    return [step["loss"] for step in json.loads(answer)["steps"]]


def main(text_file: str, model: str = "openai-community/gpt2") -> int:
    patterns = ["*.json", "*.txt", "*.safetensors"]
    is_local = Path(model).is_dir()
    folder = str(Path(model).resolve()) if is_local else snapshot_download(model, allow_patterns=patterns)
    text = Path(text_file).read_text(encoding="utf-8-sig")
    # One batch, seen again at every step, so that the loss must fall.
    tokens = AutoTokenizer.from_pretrained(folder)(text, truncation=True, max_length=SEQ * BATCH).input_ids
    ours, theirs = shardlab_losses(folder, tokens), pytorch_losses(folder, tokens)
    print("step  shardlab  transformers  difference")
    for step, (mine, wanted) in enumerate(zip(ours, theirs, strict=True), start=1):
        print(f"{step:4}  {mine:8.6f}  {wanted:12.6f}  {abs(mine - wanted):10.1e}")
    agrees = all(abs(mine - wanted) <= TOLERANCE for mine, wanted in zip(ours, theirs, strict=True))
    return 0 if agrees and ours[-1] < ours[0] else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
