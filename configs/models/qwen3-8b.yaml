# Qwen3 8B (Alibaba)
# Source: config.json of Qwen/Qwen3-8B on Hugging Face
arch: llama
layers: 36
hidden: 4096
ffn: 12288
heads: 32
kv_heads: 8
vocab: 151936
head_dim: 128
tied: false
qk_norm: true
norm_eps: 1.0e-6
rope_theta: 1000000
