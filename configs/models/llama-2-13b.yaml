# Llama 2 13B (Meta)
# Source: config.json of meta-llama/Llama-2-13b-hf on Hugging Face
arch: llama
layers: 40
hidden: 5120
ffn: 13824
heads: 40
vocab: 32000
