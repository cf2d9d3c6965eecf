# Megatron-LM of 2021 to 2023, and Megatron-DeepSpeed
#
# Paths are under megatron/ in NVIDIA/Megatron-LM and microsoft/Megatron-DeepSpeed.
# Time figures are fitted or assumed, as docs/reference/frameworks.md explains.
family: megatron
on_ascend: mindspeed
memory:
  vocab_multiple: 128               # --make-vocab-size-divisible-by
  fp32_gradients: between_steps     # assumed: as in Megatron-Core
  loss_temporaries: 1               # assumed for 2023; mpu/cross_entropy.py of 2022 subtracts in place
  keeps_logits: false               # mpu/cross_entropy.py saves only the softmax
  attention_dropout: true           # arXiv 2205.05198, section 4.1
  hidden_dropout: true              # likewise
  fused_swiglu: false               # assumed
  loss_passes: 2                    # mpu/cross_entropy.py
  gather_buffers: 1                 # the global buffer
  weight_gradients: per_op          # assumed: the fused sum came in May 2022
  in_place: false                   # autograd makes a new tensor for each result
  process_groups: megatron          # mpu/initialize.py
  all_reduces_gradients: true       # as DeepSpeed's ZeRO-1
  overlaps_refresh: false
time:
  gemm_speed: 0.973
  attention_speed: 1
  vector_speed: 1
  update_speed: 1
  collective_speed: 0.866
  model_code: fused
  launch_scale: 2.52
  overlap_slowdown: 0
  micro_batch_host_s: 0 ms
  step_host_s: 0 ms
  waits_for_slowest: true
  blocking_sends: true              # assumed
  scatters_sends: true              # arXiv 2104.04473, section 4.1
defaults:
  precision.grad_dtype: fp16        # under fp16; bf16 accumulates in fp32
  precision.loss_scale.rule: megatron
launches:
  objectives: []
  optimizers: []
  formats: []
  zero: [0, 1]
  axes: [tp, pp]
  schedules: [1f1b, interleaved]
  offload: []
  options: [sp, recompute_layers, recompute_interval, flash]
  extras: []
  precision: []
