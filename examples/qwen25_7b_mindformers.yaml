# Fine-tuning of Qwen2.5-7B with MindFormers, on one Atlas 800T A2.
run_mode: finetune
use_parallel: true

runner_config:
  epochs: 1
  batch_size: 1

parallel:
  parallel_mode: 1
  enable_parallel_optimizer: true

parallel_config:
  data_parallel: 2
  model_parallel: 2
  pipeline_stage: 2
  micro_batch_num: 16
  use_seq_parallel: true
  vocab_emb_dp: false

recompute_config:
  recompute: [8, 2]  # the first stage holds more micro-batches

model:
  model_config:
    type: LlamaConfig
    seq_length: 8192
    num_layers: 28
    offset: [1, -1]
    hidden_size: 3584
    intermediate_size: 18944
    num_heads: 28
    n_kv_heads: 4
    vocab_size: 152064
    qkv_has_bias: true
    theta: 1000000
    rms_norm_eps: 1.0e-6
    compute_dtype: bfloat16
    param_init_type: float32
    use_flash_attention: true
