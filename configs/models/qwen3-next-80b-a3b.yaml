# Qwen3-Next 80B-A3B (Alibaba)
# Source: config.json of Qwen/Qwen3-Next-80B-A3B-Instruct, as copied in alibaba/InferSim
arch: llama
layers: 48
hidden: 2048
heads: 16
kv_heads: 2
ffn: 512
experts: 512
top_k: 10
vocab: 151936
tied: false
qk_norm: true
norm_eps: 1.0e-6
zero_centred_norms: true
layer_types: [linear, linear, linear, full]
attention_gate: true
head_dim: 256
delta_net: {key_heads: 16, value_heads: 32, key_dim: 128, value_dim: 128, taps: 4, fused: true}
rope_theta: 10000000
rope_fraction: 0.25
shared_ffn: 512
shared_gate: true
