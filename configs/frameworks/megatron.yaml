# Megatron-Core with Transformer Engine, and NeMo
#
# Paths are under megatron/ in NVIDIA/Megatron-LM.
# Time figures are fitted or assumed, as docs/frameworks.md explains.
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
  gather_buffers: 1                 # core/tensor_parallel/layers.py: the global buffer
  workspace_bytes: 96 MiB           # Transformer Engine's 32 MiB for cuBLAS; two of PyTorch's assumed
  weight_gradients: placeholders    # Transformer Engine's get_dummy_wgrad
  in_place: false                   # autograd makes a new tensor for each result
time:
  gemm_speed: 0.968
  attention_speed: 0.397
  vector_speed: 0.425
  update_speed: 1
  collective_speed: 1.22
  launch_scale: 11.5
  overlap_slowdown: 0
  micro_batch_host_s: 5.275 ms
  step_host_s: 6.289 ms
  blocking_sends: true              # assumed
cards:                              # Transformer Engine takes cuDNN's attention on these, not FlashAttention
  h100-80g:
    time:
      attention_speed: 2
  b200:
    time:
      attention_speed: 1.17
defaults:
  precision.grad_dtype: fp16        # under fp16; bf16 accumulates in fp32
  precision.loss_scale.rule: megatron
  plan.bucket_elements: 4e7
launches:
  zero: [0, 1]
  schedules: [1f1b, interleaved]
  offload: [optimizer, activations]
  options: [sp, overlap_tp, shard_group, stage_layers, recompute_layers, recompute_interval, flash]
  precision: []
  checks: megatron
