# Moonlight 16B-A3B (Moonshot AI)
# Source: scripts/models/moonlight.sh in THUDM/slime
arch: llama
layers: 27
hidden: 2048
heads: 16
kv_heads: 16
ffn: 1408
experts: 64
top_k: 6
vocab: 163840
tied: false
norm_eps: 1.0e-5
latent: {kv_rank: 512, plain_dim: 128, rope_dim: 64, value_dim: 128}
rope_theta: 50000
dense_layers: 1
dense_ffn: 11264
shared_ffn: 2816
router: {scores: sigmoid, selection_bias: true, scale: 2.446}
