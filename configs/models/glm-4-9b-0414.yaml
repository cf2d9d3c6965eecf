# GLM-4 9B of April 2025 (Zhipu)
# Source: the defaults of transformers' Glm4Config, and scripts/models/glm4-9B.sh in THUDM/slime
arch: llama
layers: 40
hidden: 4096
heads: 32
kv_heads: 2
ffn: 13696
vocab: 151552
tied: false
qkv_bias: true
norm_eps: 1.0e-5
output_norms: true
head_dim: 128
rope_theta: 10000
rope_fraction: 0.5
rope_pairs: neighbours
fused_gate_up: true
