# Llama 3.1 405B (Meta)
# Source: config.json of meta-llama/Llama-3.1-405B on Hugging Face
arch: llama
layers: 126
hidden: 16384
ffn: 53248
heads: 128
kv_heads: 8
vocab: 128256
rope_theta: 500000
rope_scaling: {factor: 8, low_freq_factor: 1, high_freq_factor: 4, original_positions: 8192}
