# Llama 3 70B (Meta)
# Source: config.json of meta-llama/Meta-Llama-3-70B on Hugging Face
arch: llama
layers: 80
hidden: 8192
ffn: 28672
heads: 64
kv_heads: 8
vocab: 128256
rope_theta: 500000
