# Llama 3 8B (Meta)
# Source: config.json of meta-llama/Meta-Llama-3-8B on Hugging Face
arch: llama
layers: 32
hidden: 4096
ffn: 14336
heads: 32
kv_heads: 8
vocab: 128256
rope_theta: 500000
