# MindSpeed-LLM (ModelLink): Megatron-Core on Ascend
#
# Paths are under mindspeed/ in Ascend/MindSpeed. The state is Megatron's, without --reuse-fp32-param.
# Time figures are fitted or assumed, as docs/frameworks.md explains.
family: megatron
off_ascend: megatron
memory:
  vocab_multiple: 1                 # each model's script sets its own
  fp32_gradients: between_steps     # as in Megatron-Core
  loss_temporaries: 0               # core/tensor_parallel/cross_entropy.py works in place
  loss_passes: 2                    # likewise
  gather_buffers: 1                 # Megatron's global buffer
  weight_gradients: per_op          # assumed: most scripts pass --no-gradient-accumulation-fusion
  in_place: false                   # autograd makes a new tensor for each result
time:
  gemm_speed: 0.891
  attention_speed: 1.39
  vector_speed: 0.458
  update_speed: 1
  collective_speed: 0.788
  launch_scale: 1
  overlap_slowdown: 0
  micro_batch_host_s: 3.772 ms
  step_host_s: 15.64 ms
  blocking_sends: true              # assumed
defaults:
  plan.fuse_update: true            # optimizer/adamw.py: one kernel a parameter, in place
  precision.grad_dtype: fp16        # under fp16; bf16 accumulates in fp32
  precision.loss_scale.rule: megatron
  plan.bucket_elements: 4e7
launches:
  zero: [0, 1]
  schedules: [1f1b, interleaved]
  offload: [optimizer]
  options: [sp, overlap_tp, shard_group, stage_layers, recompute_layers, recompute_interval, flash]
  precision: []
  checks: mindspeed
