# Qwen3-Coder 480B-A35B (Alibaba)
# Source: config.json of Qwen/Qwen3-Coder-480B-A35B-Instruct, as copied in ai-dynamo/aiconfigurator
arch: llama
layers: 62
hidden: 6144
heads: 96
kv_heads: 8
ffn: 2560
experts: 160
top_k: 8
vocab: 151936
tied: false
qk_norm: true
norm_eps: 1.0e-6
head_dim: 128
rope_theta: 10000000
