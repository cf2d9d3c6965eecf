# Qwen1.5 7B (Alibaba)
# Source: examples/mcore/qwen15 in Ascend/MindSpeed-LLM 2.1.0, and the norm of examples/qwen1_5 in
# alibaba/Pai-Megatron-Patch
arch: llama
layers: 32
hidden: 4096
heads: 32
kv_heads: 32
ffn: 11008
vocab: 151936
tied: false
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
