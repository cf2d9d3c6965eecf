# Qwen1.5-MoE A2.7B (Alibaba)
# Source: the preset qwen2moe in python/mlc_llm/model/model_preset.py of mlc-ai/mlc-llm
arch: llama
layers: 24
hidden: 2048
heads: 16
kv_heads: 16
ffn: 1408
experts: 60
top_k: 4
normalize_top_k: false
vocab: 151936
tied: false
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
shared_ffn: 5632
shared_gate: true
