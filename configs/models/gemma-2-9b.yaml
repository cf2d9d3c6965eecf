# Gemma 2 9B (Google)
# Source: the preset gemma2_9b in python/mlc_llm/model/model_preset.py of mlc-ai/mlc-llm
arch: llama
layers: 42
hidden: 3584
heads: 16
kv_heads: 8
ffn: 14336
vocab: 256000
tied: true
window: 4096
norm_eps: 1.0e-6
zero_centred_norms: true
output_norms: true
scaled_embedding: true
logit_cap: 30
layer_types: [sliding, full]
score_scalar: 256
score_cap: 50
head_dim: 256
rope_theta: 10000
activation: gelu_tanh
