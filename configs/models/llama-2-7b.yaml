# Llama 2 7B (Meta)
# Source: config.json of meta-llama/Llama-2-7b-hf on Hugging Face
arch: llama
layers: 32
hidden: 4096
ffn: 11008
heads: 32
vocab: 32000
