# Kimi-K2, 1T (Moonshot)
# Source: config.json of moonshotai/Kimi-K2-Instruct, as copied in ai-dynamo/aiconfigurator
arch: llama
layers: 61
hidden: 7168
heads: 64
kv_heads: 64
ffn: 2048
experts: 384
top_k: 8
vocab: 163840
tied: false
norm_eps: 1.0e-6
latent: {kv_rank: 512, q_rank: 1536, plain_dim: 128, rope_dim: 64, value_dim: 128}
rope_theta: 50000
rope_scaling:
  type: yarn
  factor: 32
  original_positions: 4096
  beta_fast: 1
  beta_slow: 1
  mscale: 1
  mscale_all_dim: 1
dense_layers: 1
dense_ffn: 18432
shared_ffn: 2048
router: {scores: sigmoid, selection_bias: true, scale: 2.827}
