# Qwen2.5 3B (Alibaba)
# Source: config.json of Qwen/Qwen2.5-3B on Hugging Face
arch: llama
layers: 36
hidden: 2048
ffn: 11008
heads: 16
kv_heads: 2
vocab: 151936
tied: true
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
