# Gemma 3 1B (Google)
# Source: the preset gemma3_1b_it in python/mlc_llm/model/model_preset.py of mlc-ai/mlc-llm
arch: llama
layers: 26
hidden: 1152
heads: 4
kv_heads: 1
ffn: 6912
vocab: 262144
tied: true
qk_norm: true
window: 512
norm_eps: 1.0e-6
zero_centred_norms: true
output_norms: true
scaled_embedding: true
layer_types: [sliding, sliding, sliding, sliding, sliding, full]
score_scalar: 256
head_dim: 256
rope_theta: 1000000
window_rope_theta: 10000
activation: gelu_tanh
