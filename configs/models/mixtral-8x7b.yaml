# Mixtral 8x7B (Mistral AI)
# Source: config.json of mistralai/Mixtral-8x7B-v0.1 on Hugging Face
arch: llama
layers: 32
hidden: 4096
ffn: 14336
experts: 8
top_k: 2
heads: 32
kv_heads: 8
vocab: 32000
rope_theta: 1000000
