# Qwen3 1.7B (Alibaba)
# Source: config.json of Qwen/Qwen3-1.7B on Hugging Face
arch: llama
layers: 28
hidden: 2048
ffn: 6144
heads: 16
kv_heads: 8
vocab: 151936
head_dim: 128
tied: true
qk_norm: true
norm_eps: 1.0e-6
rope_theta: 1000000
