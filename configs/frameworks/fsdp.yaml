# PyTorch FSDP, as Composer and LLM Foundry use it
#
# Paths are in pytorch/pytorch, mosaicml/composer and mosaicml/llm-foundry.
# Time figures are fitted or assumed, as docs/frameworks.md explains.
memory:
  fp32_shards: true                 # torch/distributed/fsdp/api.py
  loss_temporaries: 1               # assumed
  keeps_logits: true                # assumed: kept for Composer's metrics
  fused_swiglu: false               # assumed
  weight_gradients: per_op          # autograd's gradients are joined into the flat one
  in_place: false                   # autograd makes a new tensor for each result
time:
  gemm_speed: 0.989
  attention_speed: 0.478
  vector_speed: 0.512
  update_speed: 1
  collective_speed: 1
  launch_scale: 1.03
  overlap_slowdown: 0.323
  micro_batch_host_s: 1.511 ms
  step_host_s: 41.51 ms
cards:                              # its Triton attention was tuned for the A100
  h100-80g:
    time:
      attention_speed: 0.451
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
