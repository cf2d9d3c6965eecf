# Hugging Face model code under PyTorch's FSDP2, as accelerate, MindSpeed-LLM and NeMo AutoModel launch it
#
# Paths are under torch/distributed/fsdp/_fully_shard/ in pytorch/pytorch. Time figures that it lacks are `deepspeed`'s.
from: transformers
memory:
  copies_master: false
  fp32_shards: true                 # _fsdp_param.py: the 16-bit weights are made for each gather
  fp32_gradients: never             # the shards of the gradients are fp32 already
  flattens_gradients: false
  accumulates_apart: false
  update_elements: 0                # one optimizer takes all the shards
  reduce_buffers: 0
  all_reduces_gradients: false
  reuse_elements: 0
  gathers_aside: true               # _fsdp_collectives.py: the gradients are the reduce-scatter stream's
  keeps_root_gathered: true         # _fsdp_state.py: the root, which has the embedding and the head, is not resharded
time:
  collective_speed: 0.871
  unfused_share: 0.125              # starting value: assumed, since its launchers patch in fused norms and rotations
  overlap_slowdown: 0.95            # assumed: its measured runs gain almost nothing by overlap
  module_hook_ops: 2                # starting value: scripts/trace_host.py
  gradient_hook_ops: 0              # a layer's gradients are reduced together
defaults:
  plan.zero: 3
  plan.bucket_elements: 1e12        # a layer travels whole
  precision.grad_dtype: fp32        # MindSpeed-LLM's default reduce_dtype, and torchtitan's
  precision.loss_scale.rule: pytorch
launches:
  optimizers: [muon, adamw_8bit, update_in_backward]
  zero: [0, 2, 3]
  axes: [tp, cp, ep]
  cp_styles: [ring, ulysses]
  options: [sp, shard_group, recompute_layers, flash, fuse_loss]
  offload: [optimizer, weights, activations]
  extras: [loss_chunk, hybrid]
  refuses: []
