# Megatron-Core with Transformer Engine, and NeMo
#
# Paths are under megatron/ in NVIDIA/Megatron-LM.
# Time figures are fitted or assumed, as docs/reference/frameworks.md explains.
family: megatron
on_ascend: mindspeed
memory:
  vocab_multiple: 128               # training/vocab_utils.py
  fp32_gradients: between_steps     # core/optimizer: made in the update, and kept between steps
  loss_temporaries: 0               # core/tensor_parallel/cross_entropy.py works in place after its cast
  keeps_logits: false               # assumed
  attention_dropout: true           # assumed: the default dropout of 0.1 is left on
  hidden_dropout: true              # assumed, likewise
  loss_passes: 2                    # cross_entropy.py subtracts, exponentiates and divides; one is counted already
  fp8_weight_copies: 2              # Transformer Engine caches each weight and its transpose
  gather_buffers: 1                 # core/tensor_parallel/layers.py: the global buffer
  workspace_bytes: 96 MiB           # Transformer Engine's 32 MiB for cuBLAS; two of PyTorch's assumed
  weight_gradients: placeholders    # Transformer Engine's get_dummy_wgrad
  in_place: false                   # autograd makes a new tensor for each result
  process_groups: megatron          # core/parallel_state.py
  expert_shares: fused_activation   # core/transformer/moe/experts.py, from April 2025
  expert_load_spread: 0.5           # assumed
time:
  gemm_speed: 1.03
  attention_speed: 0.849
  vector_speed: 0.412
  update_speed: 1
  collective_speed: 1.14
  routing_speed: 0.0594
  model_code: fused
  launch_scale: 1.76
  overlap_slowdown: 0
  micro_batch_host_s: 5.851 ms
  step_host_s: 23.55 ms
  waits_for_slowest: true
  blocking_sends: true              # assumed
  unfused_share: 1
years:
  - until: 2024
    memory:
      expert_shares: output
defaults:
  precision.grad_dtype: fp16        # under fp16; bf16 accumulates in fp32
  precision.loss_scale.rule: megatron
  plan.bucket_elements: 4e7
  plan.dispatcher: alltoall         # as its examples choose; a script that is silent has allgather
launches:
  optimizers: [muon]
  formats: [fp8]
  zero: [0, 1]
  schedules: [1f1b, interleaved]
  offload: [optimizer, activations]
  options: [sp, overlap_tp, shard_group, stage_layers, recompute_layers, recompute_interval, flash]
  extras: [hybrid, allgather, fuse_accumulation, recompute_activation, recompute_norm, etp, expert_capacity, overlap_ep,
           overlap_micro_batches, recompute_experts, recompute_latent, deepep, bf16_moments]
  precision: []
  checks: megatron
