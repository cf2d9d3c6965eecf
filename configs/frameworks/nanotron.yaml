# nanotron of December 2024
memory:
  gradient_copies: 1
  loss_temporaries: 1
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
launches:
  zero: [0, 1]
  axes: [tp, pp]
  schedules: [1f1b, gpipe]
  recompute: [full]
  offload: []
