# Llama 3.1 70B (Meta)
# Source: config.json of meta-llama/Llama-3.1-70B on Hugging Face
arch: llama
layers: 80
hidden: 8192
ffn: 28672
heads: 64
kv_heads: 8
vocab: 128256
rope_theta: 500000
rope_scaling: {factor: 8, low_freq_factor: 1, high_freq_factor: 4, original_positions: 8192}
