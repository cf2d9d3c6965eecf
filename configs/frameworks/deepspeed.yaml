# DeepSpeed under the Hugging Face Trainer
#
# Paths are under deepspeed/runtime/ in deepspeedai/DeepSpeed, or in huggingface/transformers.
# Time figures are fitted or assumed, as docs/reference/frameworks.md explains.
family: trainer
memory:
  fp32_gradients: in_update         # zero/stage_1_and_2.py
  flattens_gradients: true          # likewise, and zero/stage3.py: flatten(...).to(fp32)
  drops_gradients: true             # zero/stage_1_and_2.py, and the Trainer's zero_grad
  accumulates_apart: true           # bf16_optimizer.py
  update_elements: 1e9              # zero/config.py: sub_group_size
  reduce_buffers: 1                 # zero/stage_1_and_2.py; 2 with overlap_comm
  loss_temporaries: 2               # loss/loss_utils.py: the log-softmax and two gradients are live at once
  keeps_logits: false               # assumed: the Trainer drops the outputs before the backward pass
  pair_logit_copies: 1              # LLaMA-Factory's train/dpo/trainer.py holds the logits beside their log-softmax
  copies_master: true               # zero/stage3.py, under bf16_master_weights_and_grads
  fused_swiglu: false               # models/llama/modeling_llama.py
  fused_delta_rule: false           # models/qwen3_5/modeling_qwen3_5.py, unless flash-linear-attention is installed
  hidden_copies: 2                  # likewise: RMSNorm saves its input in fp32, and the normed state
  fp32_softmax: true                # likewise: eager_attention_forward and repeat_kv
  weight_gradients: per_op          # zero/stage_1_and_2.py copies each into its bucket
  in_place: false                   # autograd makes a new tensor for each result
  all_reduces_gradients: true       # zero/stage_1_and_2.py: use_multi_rank_bucket_allreduce
  overlaps_refresh: false           # likewise: step gathers the new weights before it returns
  reuse_elements: 1e9               # zero/config.py: stage3_max_reuse_distance
  gathers_aside: true               # zero/partitioned_param_coordinator.py: the all-gather stream
  process_groups: separate          # utils/groups.py
  stacks_experts: true              # from transformers 5 on
  expert_load_spread: 0.5           # assumed
time:
  gemm_speed: 1
  attention_speed: 1
  vector_speed: 1
  update_speed: 1
  collective_speed: 1.04
  routing_speed: 1
  model_code: transformers
  unfused_share: 1
  launch_scale: 1
  module_hook_ops: 8.24             # starting value: scripts/trace_host.py
  gradient_hook_ops: 8.39           # likewise
  overlap_slowdown: 0.756
  micro_batch_host_s: 0 ms
  step_host_s: 80.42 ms
  waits_for_slowest: true
years:
  - until: 2023                     # the card's own attention is then FlashAttention-2
    memory:
      fused_dequantize: false       # AutoGPTQ trained through qlinear_cuda_old.py
    cards:
      h100-80g:
        time:
          attention_speed: 1
  - until: 2024                     # training_args.py: adamw_torch_fused needs PyTorch 2.8, of August 2025
    defaults:
      plan.fuse_update: false
  - until: 2025                     # transformers 4 has a module for each expert
    memory:
      stacks_experts: false
    cards:                          # PyTorch's attention and the flash-attn package were FlashAttention-2
      h100-80g:
        time:
          attention_speed: 0.55     # assumed: as the card's own of 2023
defaults:
  plan.bucket_elements: 5e8
  precision.grad_dtype: same
  precision.loss_scale.rule: deepspeed
launches:
  optimizers: [muon, adamw_8bit]
  axes: [tp, cp]                    # AutoTP and Ulysses; a pipeline or experts take other model code
  cp_styles: [ulysses]
  recompute: [full]
  offload: [optimizer, weights]
  options: [flash, fuse_loss]
  extras: []
  precision: []
  checks: trainer
  refuses:
    - [tp, zero-3]                  # assumed
    - [offload-optimizer, zero-0]
