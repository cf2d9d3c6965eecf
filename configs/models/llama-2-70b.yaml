# Llama 2 70B (Meta)
# Source: config.json of meta-llama/Llama-2-70b-hf on Hugging Face
arch: llama
layers: 80
hidden: 8192
ffn: 28672
heads: 64
kv_heads: 8
vocab: 32000
