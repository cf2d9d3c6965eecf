# Qwen3 235B-A22B (Alibaba)
# Source: config.json of Qwen/Qwen3-235B-A22B on Hugging Face
arch: llama
layers: 94
hidden: 4096
ffn: 1536
experts: 128
top_k: 8
heads: 64
kv_heads: 4
vocab: 151936
head_dim: 128
tied: false
qk_norm: true
norm_eps: 1.0e-6
rope_theta: 1000000
