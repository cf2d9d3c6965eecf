#!/usr/bin/env python3
"""Train tiny vision-language models in float64, on the noise that shardlab feeds a tower.

usage: make_towers.py [NAME...]      (needs torch, transformers, peft, numpy)

Each case of towers/cases.json becomes a folder beside it. towers/README.md has the conventions.
"""

import copy
import json
import math
import re
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from make_families import EAGER, Losses, cross_entropies, roughen, save_expected, save_tokens, widen
from safetensors.torch import load_file, save_file

TOWERS = Path(__file__).resolve().parent / "towers"
MERGED_SIDE = 2
SPECIAL_TOKENS = 4  # the last ids, which the text never uses
# From the names in transformers' modules to those in published checkpoints. Qwen3's are the same in both.
PUBLISHED_NAMES = {
    "internvl": {
        r"^model\.language_model": "language_model.model",
        r"^lm_head": "language_model.lm_head",
        r"^model\.": "",
    },
    "qwen2_5_vl": {r"^model\.visual": "visual", r"^model\.language_model": "model"},
}
CHAT_NAMES = {
    r"^vision_tower": "vision_model",
    r"cls_token": "class_embedding",
    r"position_embeddings": "position_embedding",
    r"patch_embeddings\.projection": "patch_embedding",
    r"encoder\.layer\.": "encoder.layers.",
    r"\.attention\.projection_layer": ".attn.proj",
    r"\.attention\.": ".attn.",
    r"lambda_": "ls",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"multi_modal_projector\.layer_norm": "mlp1.0",
    r"multi_modal_projector\.linear_1": "mlp1.1",
    r"multi_modal_projector\.linear_2": "mlp1.3",
}


def mix_bits(bits: np.ndarray) -> np.ndarray:
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


class RandomStream:
    """As in src/core/random.h, for a column of seeds at once."""

    def __init__(self, seeds: np.ndarray, name: str = "") -> None:
        self.keys = mix_bits(seeds.astype(np.uint64).reshape(-1, 1))
        for letter in name.encode():
            self.keys = mix_bits(self.keys ^ np.uint64(letter))

    def bits(self, indices: np.ndarray) -> np.ndarray:
        return mix_bits(self.keys ^ mix_bits(indices.astype(np.uint64)))

    def uniform(self, indices: np.ndarray) -> np.ndarray:
        return (self.bits(indices) >> np.uint64(11)) * 2.0**-53

    def normal(self, indices: np.ndarray) -> np.ndarray:
        radius = np.sqrt(-2 * np.log(1 - self.uniform(2 * indices)))
        return radius * np.cos(2 * np.pi * self.uniform(2 * indices + 1))


def noise(job: dict, first_sample: int, tile_rows: int, values: int) -> torch.Tensor:
    """[tile, row, value] for one step's samples, rounded to float32 as load_patches rounds it."""
    starts = (first_sample + np.arange(job["global_batch"])) * job["seq"]
    samples = RandomStream(RandomStream(np.array(job["seed"]), "patches").bits(starts))
    drawn = samples.normal(np.arange(job["tiles"] * tile_rows * values))
    return torch.from_numpy(drawn.astype(np.float32)).view(-1, tile_rows, values)


def internvl_inputs(model: torch.nn.Module, job: dict, first_sample: int, side: int) -> dict:
    tower = model.config.vision_config
    channels, pixels, tokens = tower.num_channels, tower.patch_size[0], side // MERGED_SIDE
    patches = noise(job, first_sample, side * side + 1, channels * pixels * pixels)[:, 1:]
    patches = patches.reshape(-1, tokens, tokens, MERGED_SIDE, MERGED_SIDE, channels, pixels, pixels)
    images = patches.permute(0, 5, 1, 3, 6, 2, 4, 7).reshape(-1, channels, side * pixels, side * pixels)
    return {"pixel_values": images.to(model.dtype)}


def three_axis_positions(model: torch.nn.Module, job: dict, grid: torch.Tensor) -> torch.Tensor:
    """get_rope_index's steps. It cannot be called itself, because it takes images that touch for one image."""
    parts, start = [], 0
    for _ in range(job["tiles"]):
        parts.append(model.model.get_vision_position_ids(start, grid, spatial_merge_size=MERGED_SIDE))
        start = int(parts[-1].max()) + 1
    text = start + torch.arange(job["seq"] - sum(part.shape[1] for part in parts))
    return torch.cat([*parts, text.expand(3, -1)], 1)[:, None].expand(-1, job["global_batch"], -1)


def qwen_inputs(model: torch.nn.Module, job: dict, first_sample: int, side: int) -> dict:
    tower, grid = model.config.vision_config, torch.tensor([1, side, side])
    values = tower.in_channels * tower.temporal_patch_size * tower.patch_size**2
    patches = noise(job, first_sample, side * side, values)
    return {
        "pixel_values": patches.flatten(0, 1).to(model.dtype),
        "image_grid_thw": grid.repeat(len(patches), 1),
        "position_ids": three_axis_positions(model, job, grid),
    }


def renamed(tensors: dict, patterns: dict) -> dict:
    for pattern, replacement in patterns.items():
        tensors = {re.sub(pattern, replacement, name): tensor for name, tensor in tensors.items()}
    return tensors


def save_fresh_model(keys: dict, seed: int, folder: Path) -> None:
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(**copy.deepcopy(keys))
    model = transformers.AutoModelForImageTextToText.from_config(config)
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 2 and "language_model" not in name:  # some projectors ignore initializer_range
            tensor.normal_(0, config.text_config.initializer_range)
    roughen(model)
    model.to(torch.bfloat16).save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    tensors = renamed(model.state_dict(), PUBLISHED_NAMES.get(keys["model_type"], {}))
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def save_as_chat(source: Path, folder: Path) -> None:
    """The same model in OpenGVLab's own layout."""
    tensors = renamed(load_file(source / "model.safetensors"), CHAT_NAMES)
    for name in [name for name in tensors if ".attn.q_proj." in name]:
        parts = [tensors.pop(name.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        tensors[name.replace("q_proj", "qkv")] = torch.cat(parts)
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})

    stock = json.loads((source / "config.json").read_text())
    tower = stock["vision_config"]
    same = ["hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_channels"]
    same += ["hidden_act", "norm_type", "layer_norm_eps"]
    config = {
        "architectures": ["InternVLChatModel"],
        "model_type": "internvl_chat",
        "downsample_ratio": stock["downsample_ratio"],
        "force_image_size": tower["image_size"][0],
        "ps_version": "v2",
        "select_layer": -1,
        "tie_word_embeddings": False,
        "torch_dtype": "bfloat16",
        "llm_config": stock["text_config"] | {"architectures": ["Qwen2ForCausalLM"]},
        "vision_config": {
            "model_type": "intern_vit_6b",
            **{key: tower[key] for key in same},
            "image_size": tower["image_size"][0],
            "patch_size": tower["patch_size"][0],
            "qkv_bias": tower["attention_bias"],
            "qk_normalization": tower["use_qk_norm"],
            "drop_path_rate": 0.0,
        },
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    for name in ("expected.json", "tokens.npy"):
        (folder / name).write_bytes((source / name).read_bytes())


def make_case(case: dict, folder: Path) -> None:
    config, is_internvl = case["config"], case["config"]["model_type"] == "internvl"
    if is_internvl:
        side = config["vision_config"]["image_size"] // config["vision_config"]["patch_size"]
    else:
        side = math.isqrt(case["model"]["vision.patches"])

    def build(dtype: torch.dtype) -> torch.nn.Module:
        model, found = transformers.AutoModelForImageTextToText.from_pretrained(
            folder, dtype=dtype, output_loading_info=True, **EAGER
        )
        assert not any(found.values()), found
        return widen(model, dtype)

    def losses(model: torch.nn.Module, window: torch.Tensor, job: dict, first_sample: int) -> Losses:
        images = job["tiles"] * (side // MERGED_SIDE) ** 2
        ids = window[:, :-1].clone()
        ids[:, :images] = model.config.image_token_id
        inputs = (internvl_inputs if is_internvl else qwen_inputs)(model, job, first_sample, side)
        logits = model(input_ids=ids, use_cache=False, **inputs).logits
        return {"loss": cross_entropies(logits[:, images:], window[:, images + 1 :], model.dtype).mean()}

    save_fresh_model(config, case["seed"], folder)
    tokens = save_tokens(folder, config["text_config"]["vocab_size"] - SPECIAL_TOKENS, case["train"], case["seed"])
    save_expected(folder, {key: case[key] for key in ("model", "train") if key in case}, build, tokens, losses)
    if "chat_copy" in case:
        save_as_chat(folder, folder.with_name(case["chat_copy"]))


def main() -> None:
    cases = json.loads((TOWERS / "cases.json").read_text())
    for name in sys.argv[1:] or cases:
        make_case(cases[name], TOWERS / name)


if __name__ == "__main__":
    main()
