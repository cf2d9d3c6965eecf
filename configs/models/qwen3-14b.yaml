# Qwen3 14B (Alibaba)
# Source: config.json of Qwen/Qwen3-14B on Hugging Face
arch: llama
layers: 40
hidden: 5120
ffn: 17408
heads: 40
kv_heads: 8
vocab: 151936
head_dim: 128
tied: false
qk_norm: true
norm_eps: 1.0e-6
rope_theta: 1000000
