# PyTorch FSDP, as Composer and LLM Foundry use it
memory:
  fp32_shards: true
  loss_temporaries: 1
  keeps_logits: true
  fused_swiglu: false
time:
  gemm_speed: 1
  attention_speed: 1
  vector_speed: 1
  update_speed: 1
  collective_speed: 1
  launch_scale: 1
  overlap_slowdown: 0
  micro_batch_host_s: 0 ms
  step_host_s: 0 ms
defaults:
  plan.zero: 3
  plan.bucket_elements: 1e12        # a block travels whole
  precision.grad_dtype: same
  precision.loss_scale.rule: pytorch
launches:
  zero: [0, 2, 3]
  axes: []
