# Qwen2.5 72B (Alibaba)
# Source: config.json of Qwen/Qwen2.5-72B on Hugging Face
arch: llama
layers: 80
hidden: 8192
ffn: 29568
heads: 64
kv_heads: 8
vocab: 152064
tied: false
qkv_bias: true
norm_eps: 1.0e-5
rope_theta: 1000000
