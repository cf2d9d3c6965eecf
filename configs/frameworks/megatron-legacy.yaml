# Megatron-LM of 2021 to 2023, and Megatron-DeepSpeed
memory:
  vocab_multiple: 128
  fp32_gradients: always
  loss_temporaries: 1
  keeps_logits: true
  attention_dropout: true
  hidden_dropout: true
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
  blocking_sends: true
  scatters_sends: true
defaults:
  precision.grad_dtype: fp16        # under fp16; bf16 accumulates in fp32
  precision.loss_scale.rule: megatron
launches:
  zero: [0, 1]
  axes: [tp, pp]
  schedules: [1f1b, interleaved]
  offload: []
  options: [sp, recompute_layers, recompute_interval, flash]
