#!/usr/bin/env python3
"""Train tiny models of today's families in float64 and record what any sharding plan must reproduce.

usage: make_families.py [NAME...]      (needs torch, transformers, peft, numpy)

Each case of families/cases.json becomes a folder beside it, with the files that make_reference.py writes. A case with
`lora` also gets a subfolder of that name: a peft adapter, and the figures for training it. In expected.json, `train`
holds scenario keys, and so does `model` where the config alone does not say enough.

Weight decay falls on tensors of two or more axes that are not biases. `loss` is the main cross entropy alone.

balance_loss: c      Each expert layer scores each sequence alone: E * sum_e f_e * P_e. f_e is expert e's share of the
                     sequence's seq * k real assignments, and has no gradient. P_e is its mean probability: the softmax,
                     or the sigmoid scores over their sum. Scores are summed over layers and averaged over the global
                     batch, and recorded as `balance_loss`. The gradient gains c times that.
router_bias_rate: r  After each update, a layer's selection bias gains r * sign(mean load - load), with loads over the
                     global batch. Without this key the bias stays as saved.
mtp_loss: c          Depth d of multi-token prediction joins the embedding of token i + d to the normed output of depth
                     d - 1 at position i, and predicts token i + d + 1. Targets past the window carry no loss, but the
                     sum is still divided by global_batch * seq. `mtp_loss` is the mean over depths. The gradient gains
                     c times that.
"""

import copy
import json
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
import transformers
from make_reference import markov_tokens, worst
from safetensors.torch import load_file, save_file
from torch.nn import functional

FAMILIES = Path(__file__).resolve().parent / "families"
MADE_WITH = f"torch {torch.__version__}, transformers {transformers.__version__}"
EAGER = {"attn_implementation": "eager", "experts_implementation": "eager"}
SMALLEST_ROUTING_GAP = 1e-5  # of a token's best score; float32 moves a score by about a tenth of this
# (mean, spread) by the end of a name. As initialised, DeltaNet forgets its state within one token, a sink is near zero,
# and InternVL's layer scales all but switch its layers off.
REDRAWN = {
    "A_log": (-1.0, 0.5),
    "dt_bias": (-1.0, 0.5),
    "conv1d.weight": (0.0, 0.6),
    "sinks": (0.5, 1.0),
    "correction_bias": (0.0, 0.1),
    "lambda_1": (0.7, 0.2),
    "lambda_2": (0.7, 0.2),
    "cls_token": (0.0, 0.5),
    "position_embeddings": (0.0, 0.5),
    "pos_embed.weight": (0.0, 0.5),
}

Losses = dict[str, torch.Tensor]


class Widened(torch.overrides.TorchFunctionMode):
    """Turns casts to float32 into casts to `wide`, and notes how nearly a router's choice was tied."""

    def __init__(self, wide: torch.dtype) -> None:
        super().__init__()
        self.wide, self.gap = wide, 1.0

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is torch.Tensor.float:
            return args[0].to(self.wide)
        args = tuple(self.wide if a is torch.float32 else a for a in args)
        kwargs = {key: self.wide if a is torch.float32 else a for key, a in (kwargs or {}).items()}
        if func is torch.topk and (k := kwargs.get("k") or args[1]) < args[0].shape[-1]:
            best = args[0].detach().topk(k + 1).values
            self.gap = min(self.gap, ((best[:, k - 1] - best[:, k]) / best.abs().amax(1)).min().item())
        return func(*args, **kwargs)


def roughen(model: torch.nn.Module) -> None:
    """Ones and zeros would hide a gain or a bias that is never applied."""
    for name, tensor in model.state_dict().items():
        if end := next(filter(name.endswith, REDRAWN), None):
            tensor.normal_(*REDRAWN[end])
        elif tensor.ndim == 1 or name.endswith("bias"):
            tensor += 0.1 * torch.randn_like(tensor)


def widen(model: torch.nn.Module, dtype: torch.dtype) -> torch.nn.Module:
    """Rotary frequencies are worked out in float32 whatever the model's type, so they are made again."""
    with Widened(dtype):
        for module in list(model.modules()):
            if rotary := getattr(module, "rotary_emb", None):
                module.rotary_emb = type(rotary)(rotary.config)
    return model.to(dtype).train()


def add_predictors(model: torch.nn.Module, depths: int) -> None:
    """Makes the last layers into DeepSeek-V3's prediction modules, which the model's own forward pass then skips."""
    config, norm = model.config, type(model.model.norm)
    config.num_hidden_layers -= depths
    for layer in model.model.layers[config.num_hidden_layers :]:
        layer.enorm, layer.hnorm, last = (norm(config.hidden_size, config.rms_norm_eps) for _ in range(3))
        layer.shared_head = torch.nn.ModuleDict({"norm": last})
        layer.eh_proj = torch.nn.Linear(2 * config.hidden_size, config.hidden_size, bias=False)
        torch.nn.init.normal_(layer.eh_proj.weight, std=config.initializer_range)


def save_fresh_model(keys: dict, seed: int, folder: Path) -> None:
    torch.manual_seed(seed)
    layers, depths = keys["num_hidden_layers"], keys.get("num_nextn_predict_layers", 0)
    config = transformers.AutoConfig.for_model(**copy.deepcopy(keys) | {"num_hidden_layers": layers + depths})
    model = transformers.AutoModelForCausalLM.from_config(config)
    add_predictors(model, depths)
    roughen(model)
    # As published: the selection bias is float32, Qwen3.5 stacks its experts and sits inside a vision-language model,
    # and each prediction module repeats the embedding and the head.
    qwen3_5 = keys["model_type"].startswith("qwen3_5")
    model.to(torch.bfloat16).save_pretrained(folder, save_original_format=not qwen3_5)
    (folder / "generation_config.json").unlink(missing_ok=True)
    prefix = "model.language_model." if qwen3_5 else "model."
    saved = {
        name.replace("model.", prefix, 1): tensor.float() if name.endswith("correction_bias") else tensor.clone()
        for name, tensor in load_file(folder / "model.safetensors").items()
    }
    for layer in range(layers, layers + depths):
        saved[f"model.layers.{layer}.embed_tokens.weight"] = saved["model.embed_tokens.weight"].clone()
        saved[f"model.layers.{layer}.shared_head.head.weight"] = saved["lm_head.weight"].clone()
    save_file(saved, folder / "model.safetensors", {"format": "pt"})


def load(folder: Path, dtype: torch.dtype) -> torch.nn.Module:
    config = transformers.AutoConfig.from_pretrained(folder)
    depths = json.loads((folder / "config.json").read_text()).get("num_nextn_predict_layers", 0)
    config.num_hidden_layers += depths
    model, found = transformers.AutoModelForCausalLM.from_pretrained(
        folder, config=config, dtype=dtype, output_loading_info=True, **EAGER
    )
    if depths:
        known = set(model.state_dict())
        add_predictors(model, depths)
        saved = load_file(folder / "model.safetensors")
        model.load_state_dict({name: saved[name] for name in set(model.state_dict()) - known}, strict=False)
        del found["unexpected_keys"]
    assert not any(found.values()), found
    return widen(model, dtype)


def save_adapter(base: Path, lora: dict, seed: int, folder: Path) -> None:
    torch.manual_seed(seed)
    config = peft.LoraConfig(
        task_type="CAUSAL_LM", r=lora["rank"], lora_alpha=lora["alpha"], target_modules=lora["targets"]
    )
    model = peft.get_peft_model(load(base, torch.float32), config)
    with torch.no_grad():  # a zero B would hide A
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += 0.05 * torch.randn_like(parameter)
    model.peft_config["default"].base_model_name_or_path = base.name
    model.peft_config["default"].target_modules = lora["targets"]  # a set is saved in no fixed order
    model.to(torch.bfloat16).save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()


class Routers:
    """What each router scored and chose in the last forward pass."""

    def __init__(self, model: torch.nn.Module) -> None:
        self.seen: dict[torch.nn.Module, tuple] = {}
        for name, module in model.named_modules():
            if name.endswith("mlp.gate"):
                module.register_forward_hook(lambda router, _, output: self.seen.update({router: output}))

    def balance(self, sequences: int) -> torch.Tensor:
        layers = []
        for router, (logits, _, chosen) in self.seen.items():
            experts = logits.shape[-1]
            scores = logits.sigmoid() if hasattr(router, "e_score_correction_bias") else logits.softmax(-1)
            probability = (scores / scores.sum(-1, keepdim=True)).view(sequences, -1, experts).mean(1)
            share = functional.one_hot(chosen.view(sequences, -1), experts).to(probability.dtype).mean(1)
            layers.append(experts * (share * probability).sum(-1).mean())
        return torch.stack(layers).sum()

    def move_biases(self, rate: float) -> None:
        for router, (logits, _, chosen) in self.seen.items():
            bias = router.e_score_correction_bias
            loads = chosen.flatten().bincount(minlength=logits.shape[-1])
            bias += rate * (loads.sum() - len(loads) * loads).sign().to(bias.dtype)


def cross_entropies(logits: torch.Tensor, targets: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return -logits.to(dtype).log_softmax(-1).gather(-1, targets[..., None])


def prediction_losses(model: torch.nn.Module, window: torch.Tensor) -> Losses:
    body, (batch, seq) = model.model, window[:, 1:].shape
    hidden = body(window[:, :-1], use_cache=False).last_hidden_state
    main = cross_entropies(model.lm_head(hidden), window[:, 1:], model.dtype).mean()
    rotation = body.rotary_emb(hidden, torch.arange(seq)[None])
    mask = torch.full((1, 1, seq, seq), -torch.inf, dtype=model.dtype).triu(1)
    depths = []
    for depth, layer in enumerate(body.layers[model.config.num_hidden_layers :], 1):
        ahead = body.embed_tokens(functional.pad(window, (0, depth))[:, depth : depth + seq])
        joined = layer.eh_proj(torch.cat([layer.enorm(ahead), layer.hnorm(hidden)], -1))
        hidden = layer.shared_head.norm(layer(joined, attention_mask=mask, position_embeddings=rotation))
        logits = model.lm_head(hidden[:, : seq - depth])
        depths.append(cross_entropies(logits, window[:, depth + 1 :], model.dtype).sum() / (batch * seq))
    return {"loss": main, "mtp_loss": torch.stack(depths).mean()}


def text_losses(model: torch.nn.Module, window: torch.Tensor, job: dict, _first_sample: int) -> Losses:
    if "mtp_loss" in job:
        return prediction_losses(model, window)
    return {"loss": cross_entropies(model(window[:, :-1], use_cache=False).logits, window[:, 1:], model.dtype).mean()}


def train(model: torch.nn.Module, tokens: np.ndarray, job: dict, losses: Callable, autocast: bool = False) -> dict:
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    plain = {name for name, p in trained.items() if p.ndim == 1 or name.endswith("bias")}
    optimizer = torch.optim.AdamW(
        [
            {"params": [p for name, p in trained.items() if name not in plain], "weight_decay": job["weight_decay"]},
            {"params": [p for name, p in trained.items() if name in plain], "weight_decay": 0.0},
        ],
        lr=job["lr"],
        betas=tuple(job["betas"]),
        eps=job["eps"],
    )
    routers, widened, record = Routers(model), Widened(model.dtype), defaultdict(list)
    windows = torch.from_numpy(tokens.astype(np.int64)).unfold(0, job["seq"] + 1, job["seq"])
    for step, window in enumerate(windows.split(job["global_batch"])[: job["steps"]]):
        with widened, torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            parts = losses(model, window, job, step * job["global_batch"])
            if "balance_loss" in job:
                parts["balance_loss"] = routers.balance(len(window))
        optimizer.zero_grad()
        sum(job.get(key, 1) * part for key, part in parts.items()).backward()
        parts["grad_norm"] = torch.nn.utils.clip_grad_norm_(trained.values(), job["clip"])
        for key, value in parts.items():
            record[key].append(value.item())
        optimizer.step()
        if "router_bias_rate" in job:
            routers.move_biases(job["router_bias_rate"])
    counts = {"parameters": sum(p.numel() for name, p in model.named_parameters() if "lora_" not in name)}
    if "lora" in job:
        counts["trainable_parameters"] = sum(p.numel() for p in trained.values())
    return {**record, **counts, **({"smallest_routing_gap": widened.gap} if widened.gap < 1 else {})}


def save_tokens(folder: Path, vocab: int, job: dict, seed: int) -> np.ndarray:
    tokens = markov_tokens(vocab, job["steps"] * job["global_batch"] * job["seq"] + 1, seed)
    np.save(folder / "tokens.npy", tokens)
    return tokens


def save_expected(folder: Path, head: dict, build: Callable, tokens: np.ndarray, losses: Callable) -> None:
    """`build` makes the model in a given type, and `head` opens the file."""
    job, hopeless = head["train"], f"{folder}: float32 cannot be held to these figures; take another seed"
    exact = train(build(torch.float64), tokens, job, losses)
    if exact.get("smallest_routing_gap", 1) < SMALLEST_ROUTING_GAP:
        sys.exit(hopeless)
    drift = {
        "fp32": worst(train(build(torch.float32), tokens, job, losses), exact),
        "bf16": worst(train(build(torch.float32), tokens, job, losses, autocast=True), exact),
    }
    if max(drift["fp32"].values()) > 2e-5:
        sys.exit(hopeless)
    expected = {"made_with": MADE_WITH, **head, **exact, "pytorch_own_relative_error": drift}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    print(folder, exact["parameters"], exact["loss"][0], exact["loss"][-1], drift, flush=True)


def make_case(case: dict, folder: Path) -> None:
    save_fresh_model(case["config"], case["seed"], folder)
    tokens = save_tokens(folder, case["config"]["vocab_size"], case["train"], case["seed"])
    head = {key: case[key] for key in ("model", "train") if key in case}
    save_expected(folder, head, lambda dtype: load(folder, dtype), tokens, text_losses)


def make_lora_case(case: dict, base: Path) -> None:
    lora, folder = dict(case["lora"]), base / "lora"
    seed = lora.pop("seed")
    save_adapter(base, lora, seed, folder)

    def build(dtype: torch.dtype) -> torch.nn.Module:
        return peft.PeftModel.from_pretrained(load(base, dtype), folder, is_trainable=True).to(dtype)

    # The decay is large enough for a few steps to show which parameters it reaches.
    job = case["train"] | {"steps": 4, "weight_decay": 1.0, "lora": lora}
    head = {"made_with": f"{MADE_WITH}, peft {peft.__version__}", "train": job}
    save_expected(folder, head, build, np.load(base / "tokens.npy"), text_losses)


def main() -> None:
    cases = json.loads((FAMILIES / "cases.json").read_text())
    for name in sys.argv[1:] or cases:
        make_case(cases[name], FAMILIES / name)
        if "lora" in cases[name]:
            make_lora_case(cases[name], FAMILIES / name)


if __name__ == "__main__":
    main()
