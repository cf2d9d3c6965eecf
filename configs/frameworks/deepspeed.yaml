# DeepSpeed under the Hugging Face Trainer
memory:
  fp32_gradients: in_update
  optimizer_temporaries: 1
  reduce_buffers: 1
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
  plan.bucket_elements: 5e8
  precision.grad_dtype: same
  precision.loss_scale.rule: deepspeed
launches:
  cp_styles: [ulysses]
  schedules: [1f1b]
  recompute: [full]
  refuses:
    - [pp, zero-2]
    - [pp, zero-3]
