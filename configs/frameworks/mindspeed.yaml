# MindSpeed-LLM (ModelLink): Megatron-Core on Ascend
#
# Paths are under mindspeed/ in Ascend/MindSpeed.
# Time figures are fitted or assumed, as docs/reference/frameworks.md explains.
family: megatron
off_ascend: megatron
memory:
  vocab_multiple: 1                 # each model's script sets its own
  fp32_gradients: between_steps     # as in Megatron-Core
  loss_temporaries: 0               # core/tensor_parallel/cross_entropy.py works in place
  loss_passes: 2                    # likewise
  copies_reference: true            # MindSpeed-LLM's tasks/posttrain/dpo/dpo_model.py
  pair_logit_copies: 2              # its posttrain/utils.py saves the exponentials and the log-softmax
  gather_buffers: 1                 # Megatron's global buffer
  weight_gradients: per_op          # assumed: most scripts pass --no-gradient-accumulation-fusion
  in_place: false                   # autograd makes a new tensor for each result
  process_groups: megatron          # as in Megatron-Core
  swap_batches: 16                  # core/optimizer/swap_optimizer/: --swap-optimizer-times
  expert_shares: activation         # core/transformer/moe/moe_feature/gmm/experts.py, from 2025
  expert_load_spread: 0.5           # assumed
keeps:
  - {op: logit_stats, tensor: logits, as: copy, until: op, times: 2, unless: train.objective=next_token,
     source: "MindSpeed-LLM's posttrain/utils.py: the shifted logits, twice"}
time:
  gemm_speed: 0.921
  attention_speed: 1.32
  vector_speed: 0.504
  update_speed: 1
  collective_speed: 0.836
  routing_speed: 0.93
  model_code: fused
  launch_scale: 1
  overlap_slowdown: 0
  micro_batch_host_s: 0 ms
  image_host_s: 56.77 ms
  step_host_s: 21.14 ms
  waits_for_slowest: true
  blocking_sends: true              # assumed
  unfused_share: 0.789
years:
  - until: 2024
    memory:
      expert_shares: output
defaults:
  plan.fuse_update: true            # optimizer/adamw.py: one kernel a parameter, in place
  precision.grad_dtype: fp16        # under fp16; bf16 accumulates in fp32
  precision.loss_scale.rule: megatron
  plan.bucket_elements: 4e7
  plan.dispatcher: alltoall         # as its examples choose; a script that is silent has allgather
  train.lora.double_quantize: false  # its --qlora has none
launches:
  objectives: [dpo]
  optimizers: [muon]
  formats: [qlora4, fp8]
  zero: [0, 1]
  schedules: [1f1b, interleaved, dualpipev]
  offload: [optimizer]
  options: [sp, overlap_tp, shard_group, stage_layers, recompute_layers, recompute_interval, flash]
  extras: [hybrid, allgather, cp_window, overlap_pieces, fuse_accumulation, reuse_fp32_param, bf16_moments, loss_chunk,
           recompute_activation, recompute_norm, swap_attention, recompute_in_advance, etp, expert_capacity,
           overlap_ep, overlap_micro_batches, recompute_experts, recompute_latent]
  precision: []
  checks: mindspeed
