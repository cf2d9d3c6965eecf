# DeepSeek-V2, 236B (DeepSeek)
# Source: config.json of deepseek-ai/DeepSeek-V2, as copied in ByteDance-Seed/VeOmni
arch: llama
layers: 60
hidden: 5120
heads: 128
kv_heads: 128
ffn: 1536
experts: 160
top_k: 6
normalize_top_k: false
vocab: 102400
tied: false
norm_eps: 1.0e-6
latent: {kv_rank: 512, q_rank: 1536, plain_dim: 128, rope_dim: 64, value_dim: 128}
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
dense_ffn: 12288
shared_ffn: 3072
router: {groups: 8, top_groups: 3, scale: 16}
