# The language model of Gemma 3 27B, without its vision tower (Google)
# Source: litgpt/config.py in Lightning-AI/litgpt, with the vocabulary of transformers' Gemma3TextConfig
arch: llama
layers: 62
hidden: 5376
heads: 32
kv_heads: 16
ffn: 21504
vocab: 262208
tied: true
qk_norm: true
window: 1024
norm_eps: 1.0e-6
zero_centred_norms: true
output_norms: true
scaled_embedding: true
layer_types: [sliding, sliding, sliding, sliding, sliding, full]
score_scalar: 168
head_dim: 128
rope_theta: 1000000
window_rope_theta: 10000
rope_scaling: {type: linear, factor: 8}
activation: gelu_tanh
