# DeepSeek-V3 and R1, 671B, without the layer of multi-token prediction (DeepSeek)
# Source: config.json of deepseek-ai/DeepSeek-V3, as copied in ai-dynamo/aiconfigurator
arch: llama
layers: 61
hidden: 7168
heads: 128
kv_heads: 128
ffn: 2048
experts: 256
top_k: 8
vocab: 129280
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
  mscale: 1
  mscale_all_dim: 1
dense_layers: 3
dense_ffn: 18432
shared_ffn: 2048
router: {scores: sigmoid, selection_bias: true, groups: 8, top_groups: 4, group_rank_by: 2, scale: 2.5}
