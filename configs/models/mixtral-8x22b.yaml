# Mixtral 8x22B (Mistral AI)
# Source: config.json of mistralai/Mixtral-8x22B-v0.1 on Hugging Face
arch: llama
layers: 56
hidden: 6144
ffn: 16384
experts: 8
top_k: 2
heads: 48
kv_heads: 8
vocab: 32000
rope_theta: 1000000
