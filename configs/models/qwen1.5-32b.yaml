# Qwen1.5 32B (Alibaba)
# Source: examples/mcore/qwen15 in Ascend/MindSpeed-LLM 2.1.0, and the norm of examples/qwen1_5 in
# alibaba/Pai-Megatron-Patch
arch: llama
layers: 64
hidden: 5120
heads: 40
kv_heads: 8
ffn: 27392
vocab: 152064
tied: false
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
