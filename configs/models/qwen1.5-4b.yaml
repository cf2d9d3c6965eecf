# Qwen1.5 4B (Alibaba)
# Source: examples/mcore/qwen15 in Ascend/MindSpeed-LLM 2.1.0, and the norm of examples/qwen1_5 in
# alibaba/Pai-Megatron-Patch
arch: llama
layers: 40
hidden: 2560
heads: 20
kv_heads: 20
ffn: 6912
vocab: 151936
tied: false
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 5000000
