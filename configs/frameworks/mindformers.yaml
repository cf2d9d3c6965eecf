# MindFormers: a compiled MindSpore graph on Ascend
memory:
  fp32_shards: false
  moments_at_set_up: true
time:
  gemm_speed: 1
  attention_speed: 1
  vector_speed: 1
  update_speed: 1
  collective_speed: 1
  launch_scale: 0
  overlap_slowdown: 0
  micro_batch_host_s: 0 ms
  step_host_s: 0 ms
launches:
  schedules: [1f1b, interleaved, gpipe]
