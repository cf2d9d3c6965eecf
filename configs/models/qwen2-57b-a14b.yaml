# Qwen2 57B-A14B (Alibaba)
# Source: examples/qwen2/run_mcore_qwen.sh in alibaba/Pai-Megatron-Patch
arch: llama
layers: 28
hidden: 3584
heads: 28
kv_heads: 4
ffn: 2560
experts: 64
top_k: 8
normalize_top_k: false
vocab: 151936
tied: false
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
shared_ffn: 20480
shared_gate: true
