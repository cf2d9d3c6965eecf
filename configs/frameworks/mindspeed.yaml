# MindSpeed-LLM (ModelLink): Megatron-Core on Ascend
memory:
  vocab_multiple: 1
  fp32_gradients: always
  loss_temporaries: 0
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
defaults:
  precision.grad_dtype: fp16        # under fp16; bf16 accumulates in fp32
  precision.loss_scale.rule: megatron
  plan.bucket_elements: 4e7
launches:
  zero: [0, 1]
  schedules: [1f1b, interleaved]
  offload: [optimizer, activations]
