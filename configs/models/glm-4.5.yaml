# GLM-4.5, 355B-A32B, without the layer of multi-token prediction (Zhipu)
# Source: scripts/models/glm4.5-355B-A32B.sh in THUDM/slime
arch: llama
layers: 92
hidden: 5120
heads: 96
kv_heads: 8
ffn: 1536
experts: 160
top_k: 8
vocab: 151552
tied: false
qkv_bias: true
qk_norm: true
norm_eps: 1.0e-5
head_dim: 128
rope_theta: 1000000
rope_fraction: 0.5
dense_layers: 3
dense_ffn: 12288
shared_ffn: 1536
router: {scores: sigmoid, selection_bias: true, scale: 2.5}
