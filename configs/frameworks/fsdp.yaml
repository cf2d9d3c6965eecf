# PyTorch FSDP, as Composer and LLM Foundry use it
#
# Paths are in pytorch/pytorch, mosaicml/composer and mosaicml/llm-foundry.
# Time figures are fitted or assumed, as docs/reference/frameworks.md explains.
memory:
  fp32_shards: true                 # torch/distributed/fsdp/api.py
  loss_temporaries: 1               # assumed
  keeps_logits: true                # assumed: kept for Composer's metrics
  fused_swiglu: false               # assumed
  weight_gradients: per_op          # autograd's gradients are joined into the flat one
  in_place: false                   # autograd makes a new tensor for each result
time:
  gemm_speed: 1.02
  attention_speed: 1
  vector_speed: 0.505
  update_speed: 1
  collective_speed: 1
  model_code: fused
  launch_scale: 1.53
  overlap_slowdown: 0.297
  micro_batch_host_s: 829 us
  step_host_s: 25.48 ms
  waits_for_slowest: true
years:                              # the runs of 2023 have its own attention in Triton
  - until: 2023
    time:
      attention_speed: 0.473
defaults:
  plan.zero: 3
  plan.fuse_update: true            # or as good: composer/optim/decoupled_weight_decay.py takes one block at a time
  plan.fuse_loss: true              # assumed: LLM Foundry uses FlashAttention's cross entropy
  plan.bucket_elements: 1e12        # a block travels whole
  precision.grad_dtype: same
  precision.loss_scale.rule: pytorch
launches:
  zero: [0, 2, 3]
  axes: []
  extras: []
