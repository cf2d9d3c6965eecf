"""Counts what eager Transformers, peft and DeepSpeed ask of the host, for configs/rules/eager.yaml.

usage: DS_ACCELERATOR=cpu trace_host.py      in an environment with torch, transformers, peft and deepspeed

The first table has, for each part of a layer, the ATen ops that launch a kernel, and the bytes that they read and write
for each byte of the part's input. The second counts a layer's kernels, times a model so small that only the host's work
counts, and gives what DeepSpeed and FSDP2 add as a number of eager ops.
Collectives go to a fake process group.
"""

import itertools
import os
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import deepspeed
import peft
import torch
import transformers
from torch.distributed.fsdp import fully_shard
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers.loss.loss_utils import ForCausalLMLoss
from transformers.models.llama import modeling_llama

DEPTHS = (2, 10)
REPEATS = 12
HEAD_DIM = 16
TOKENS = torch.zeros(1, 2, dtype=torch.long)


class Kernels(TorchDispatchMode):  # type: ignore[misc]
    """A view launches nothing, and neither does an allocation."""

    def __init__(self) -> None:
        super().__init__()
        self.count: int = 0
        self.moved_bytes = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not func.is_view and not any(word in func.__name__ for word in ("empty", "_unsafe_view")):
            tensors = [leaf for leaf in tree_leaves((args, result)) if isinstance(leaf, torch.Tensor)]
            self.count += 1
            self.moved_bytes += sum(min(each.nbytes, each.untyped_storage().nbytes()) for each in tensors)
        return result


def show_part(name: str, part: Callable[..., Any], *shapes: tuple[int, ...]) -> None:
    inputs = [torch.randn(shape, dtype=torch.bfloat16, requires_grad=True) for shape in shapes]
    with Kernels() as forward:
        outputs = tree_leaves(part(*inputs))
    gradients = [torch.ones_like(output) for output in outputs]
    with Kernels() as backward:
        torch.autograd.backward(outputs, gradients)
    cells = (f"{each.count:8} {each.moved_bytes / inputs[0].nbytes:8.1f}" for each in (forward, backward))
    print(f"{name:16}", *cells)


def show_parts() -> None:
    rows, width = 512, 256
    hidden, heads = (1, rows, width), (1, width // HEAD_DIM, rows, HEAD_DIM)
    angles = torch.ones(1, rows, HEAD_DIM, dtype=torch.bfloat16)
    labels = torch.zeros(1, rows, dtype=torch.long)
    linear = torch.nn.Sequential(torch.nn.Linear(width, width, bias=False)).bfloat16()
    print(f"{'':16} {'forward':>8} {'bytes':>8} {'backward':>8} {'bytes':>8}")
    show_part("RMSNorm", modeling_llama.LlamaRMSNorm(width).bfloat16(), hidden)
    show_part("frozen RMSNorm", modeling_llama.LlamaRMSNorm(width).bfloat16().requires_grad_(False), hidden)
    show_part("RoPE of q and k", lambda q, k: modeling_llama.apply_rotary_pos_emb(q, k, angles, angles), heads, heads)
    show_part("SwiGLU", lambda gate, up: torch.nn.functional.silu(gate) * up, hidden, hidden)
    show_part("loss", lambda logits: ForCausalLMLoss(logits, labels, width), hidden)
    show_part("linear", linear, hidden)
    adapted = peft.inject_adapter_in_model(peft.LoraConfig(target_modules=["0"]), linear)
    for parameter in adapted.parameters():
        parameter.data = parameter.data.float() if parameter.requires_grad else parameter.data
    show_part("adapted linear", torch.autocast("cpu", torch.bfloat16)(adapted.forward), hidden)


def tiny_model(layers: int, lora: bool, recompute: bool, dtype: Any) -> Any:
    config = transformers.LlamaConfig(
        num_hidden_layers=layers, hidden_size=16, intermediate_size=16, num_attention_heads=1, vocab_size=16
    )
    config.use_cache = False
    model = transformers.LlamaForCausalLM(config).to(dtype).train()
    if recompute:
        model.gradient_checkpointing_enable()
    return peft.get_peft_model(model, peft.LoraConfig(target_modules="all-linear")) if lora else model


def passes_of(model: Any, wrapper: str) -> Callable[[], None]:
    """One micro-batch, which is never the last of a step."""
    if wrapper == "fsdp2":
        mesh = torch.distributed.device_mesh.init_device_mesh("cpu", (2,))
        for unit in (*(each for each in model.modules() if isinstance(each, modeling_llama.LlamaDecoderLayer)), model):
            fully_shard(unit, mesh=mesh)
    if not wrapper.startswith("zero"):
        forward = torch.autocast("cpu", torch.bfloat16, enabled=model.dtype == torch.bfloat16)(model.__call__)
        return lambda: forward(input_ids=TOKENS, labels=TOKENS).loss.backward()
    zero = {"stage": int(wrapper[-1]), "stage3_param_persistence_threshold": 16, "reduce_bucket_size": 10**6}
    config = {"train_micro_batch_size_per_gpu": 1, "gradient_accumulation_steps": 10**6, "zero_optimization": zero}
    optimizer = torch.optim.AdamW([parameter for parameter in model.parameters() if parameter.requires_grad])
    engine = deepspeed.initialize(model=model, optimizer=optimizer, config=config)[0]

    def run() -> None:
        engine.backward(engine(input_ids=TOKENS, labels=TOKENS).loss)
        engine.step()

    return run


def least_seconds(run: Callable[[], None]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def kernels_of(run: Callable[[], None]) -> float:
    with Kernels() as kernels:
        run()
    return int(kernels.count)


def for_a_layer(
    measure: Callable[[Callable[[], None]], float],
    lora: bool,
    recompute: bool,
    wrapper: str,
    dtype: Any = torch.float32,
) -> float:
    shallow, deep = (measure(passes_of(tiny_model(layers, lora, recompute, dtype), wrapper)) for layers in DEPTHS)
    return (deep - shallow) / (DEPTHS[1] - DEPTHS[0])


def show_layers() -> None:
    wrappers = ("zero-2", "zero-3", "fsdp2")
    print(f"\n{'a layer':16} {'in bf16':>8} {'in fp32':>8} {'us each':>8}", *(f"{name:>8}" for name in wrappers))
    for lora, recompute in itertools.product((False, True), repeat=2):
        kernels = for_a_layer(kernels_of, lora, recompute, "")
        plain_s = for_a_layer(least_seconds, lora, recompute, "")
        added = (kernels * (for_a_layer(least_seconds, lora, recompute, name) / plain_s - 1) for name in wrappers)
        name = ("LoRA" if lora else "full") + (", recompute" if recompute else "")
        counts = f"{for_a_layer(kernels_of, lora, recompute, '', torch.bfloat16):8.0f} {kernels:8.0f}"
        print(f"{name:16} {counts} {1e6 * plain_s / kernels:8.1f}", *(f"{ops:8.0f}" for ops in added))


def main() -> None:
    torch.set_num_threads(1)
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="2")
    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    show_parts()
    same_order = "deepspeed.runtime.zero.partitioned_param_coordinator.assert_ints_same_as_other_ranks"
    with mock.patch("deepspeed.comm.torch.build_shm_op", lambda: None), mock.patch(same_order, lambda _: None):
        show_layers()


if __name__ == "__main__":
    main()
