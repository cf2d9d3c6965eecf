# Qwen1.5 0.5B (Alibaba)
# Source: examples/mcore/qwen15 in Ascend/MindSpeed-LLM 2.1.0, and the norm of examples/qwen1_5 in
# alibaba/Pai-Megatron-Patch
arch: llama
layers: 24
hidden: 1024
heads: 16
kv_heads: 16
ffn: 2816
vocab: 151936
tied: true
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
