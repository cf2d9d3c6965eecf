# Qwen2 72B (Alibaba)
# Source: examples/mcore/qwen2/pretrain_qwen2_72b_4k_ptd.sh in Ascend/MindSpeed-LLM
arch: llama
layers: 80
hidden: 8192
ffn: 29568
heads: 64
kv_heads: 8
vocab: 152064
tied: false
qkv_bias: true
norm_eps: 1.0e-5
rope_theta: 1000000
