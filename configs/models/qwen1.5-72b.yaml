# Qwen1.5 72B (Alibaba)
# Source: examples/mcore/qwen15 in Ascend/MindSpeed-LLM 2.1.0, and the norm of examples/qwen1_5 in
# alibaba/Pai-Megatron-Patch
arch: llama
layers: 80
hidden: 8192
heads: 64
kv_heads: 64
ffn: 24576
vocab: 152064
tied: false
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
