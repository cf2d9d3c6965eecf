# Qwen3 30B-A3B (Alibaba)
# Source: config.json of Qwen/Qwen3-30B-A3B on Hugging Face
arch: llama
layers: 48
hidden: 2048
ffn: 768
experts: 128
top_k: 8
heads: 32
kv_heads: 4
vocab: 151936
head_dim: 128
tied: false
qk_norm: true
norm_eps: 1.0e-6
rope_theta: 1000000
