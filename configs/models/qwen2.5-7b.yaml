# Qwen2.5 7B (Alibaba)
# Source: config.json of Qwen/Qwen2.5-7B on Hugging Face
arch: llama
layers: 28
hidden: 3584
ffn: 18944
heads: 28
kv_heads: 4
vocab: 152064
tied: false
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
