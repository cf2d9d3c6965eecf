# Qwen2.5 14B (Alibaba)
# Source: config.json of Qwen/Qwen2.5-14B on Hugging Face
arch: llama
layers: 48
hidden: 5120
ffn: 13824
heads: 40
kv_heads: 8
vocab: 152064
tied: false
qkv_bias: true
norm_eps: 1.0e-5
rope_theta: 1000000
