# GLM-4.5-Air, 106B-A12B, without the layer of multi-token prediction (Zhipu)
# Source: a public printout of its config, and scripts/models/glm4.5-106B-A12B.sh in THUDM/slime
arch: llama
layers: 46
hidden: 4096
heads: 96
kv_heads: 8
ffn: 1408
experts: 128
top_k: 8
vocab: 151552
tied: false
qkv_bias: true
qk_norm: false
norm_eps: 1.0e-5
head_dim: 128
rope_theta: 1000000
rope_fraction: 0.5
dense_layers: 1
dense_ffn: 10944
shared_ffn: 1408
router: {scores: sigmoid, selection_bias: true}
