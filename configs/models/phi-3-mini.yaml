# Phi-3-mini, 3.8B, without the rotary scaling of its longer versions (Microsoft)
# Source: litgpt/config.py in Lightning-AI/litgpt
arch: llama
layers: 32
hidden: 3072
ffn: 8192
heads: 32
vocab: 32064
tied: false
norm_eps: 1.0e-5
rope_theta: 10000
fused_qkv: true
fused_gate_up: true
