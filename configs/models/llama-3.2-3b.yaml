# Llama 3.2 3B (Meta)
# Source: config.json of meta-llama/Llama-3.2-3B on Hugging Face
arch: llama
layers: 28
hidden: 3072
ffn: 8192
heads: 24
kv_heads: 8
vocab: 128256
tied: true
rope_theta: 500000
rope_scaling: {factor: 32, low_freq_factor: 1, high_freq_factor: 4, original_positions: 8192}
