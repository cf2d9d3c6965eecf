# Qwen2.5 0.5B (Alibaba)
# Source: config.json of Qwen/Qwen2.5-0.5B on Hugging Face
arch: llama
layers: 24
hidden: 896
ffn: 4864
heads: 14
kv_heads: 2
vocab: 151936
tied: true
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
