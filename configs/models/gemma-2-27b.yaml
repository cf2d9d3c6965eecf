# Gemma 2 27B (Google)
# Source: the preset gemma2_27b in python/mlc_llm/model/model_preset.py of mlc-ai/mlc-llm
arch: llama
layers: 46
hidden: 4608
heads: 32
kv_heads: 16
ffn: 36864
vocab: 256000
tied: true
window: 4096
norm_eps: 1.0e-6
zero_centred_norms: true
output_norms: true
scaled_embedding: true
logit_cap: 30
layer_types: [sliding, full]
score_scalar: 144
score_cap: 50
head_dim: 128
rope_theta: 10000
activation: gelu_tanh
