# DeepSpeed under the Hugging Face Trainer
#
# Paths are under deepspeed/runtime/ in deepspeedai/DeepSpeed, or in huggingface/transformers.
# Time figures are fitted or assumed, as docs/frameworks.md explains.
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
  fused_swiglu: false               # models/llama/modeling_llama.py
  hidden_copies: 2                  # likewise: RMSNorm saves its input in fp32, and the normed state
  fp32_softmax: true                # likewise: eager_attention_forward and repeat_kv
  weight_gradients: per_op          # zero/stage_1_and_2.py copies each into its bucket
  in_place: false                   # autograd makes a new tensor for each result
time:
  gemm_speed: 1
  attention_speed: 1
  vector_speed: 0.5                 # assumed: RMSNorm, RoPE and SwiGLU are several eager kernels each
  update_speed: 1
  collective_speed: 1
  launch_scale: 1
  overlap_slowdown: 0
  micro_batch_host_s: 0 ms
  step_host_s: 0 ms
years:
  - until: 2024                     # training_args.py: adamw_torch_fused needs PyTorch 2.8, of August 2025
    defaults:
      plan.fuse_update: false
defaults:
  plan.bucket_elements: 5e8
  precision.grad_dtype: same
  precision.loss_scale.rule: deepspeed
launches:
  axes: [tp, cp]                    # AutoTP and Ulysses; a pipeline or experts take other model code
  cp_styles: [ulysses]
  recompute: [full]
  offload: [optimizer, weights]
  options: [flash, fuse_loss]
  precision: []
  checks: trainer
  refuses:
    - [tp, zero-3]                  # assumed
    - [offload-optimizer, zero-0]
