# DeepSeek-V2-Lite, 16B (DeepSeek)
# Source: the preset deepseek_v2_lite in python/mlc_llm/model/model_preset.py of mlc-ai/mlc-llm
arch: llama
layers: 27
hidden: 2048
heads: 16
kv_heads: 16
ffn: 1408
experts: 64
top_k: 6
normalize_top_k: false
vocab: 102400
tied: false
norm_eps: 1.0e-6
latent: {kv_rank: 512, plain_dim: 128, rope_dim: 64, value_dim: 128}
rope_theta: 10000
rope_scaling:
  type: yarn
  factor: 40
  original_positions: 4096
  beta_fast: 32
  beta_slow: 1
  mscale: 0.707
  mscale_all_dim: 0.707
dense_layers: 1
dense_ffn: 10944
shared_ffn: 2816
