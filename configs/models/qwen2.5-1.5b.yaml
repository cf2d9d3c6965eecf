# Qwen2.5 1.5B (Alibaba)
# Source: config.json of Qwen/Qwen2.5-1.5B on Hugging Face
arch: llama
layers: 28
hidden: 1536
ffn: 8960
heads: 12
kv_heads: 2
vocab: 151936
tied: true
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
