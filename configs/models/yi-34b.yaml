# Yi 34B (01.AI)
# Source: examples/multimodal/nvlm/sft_34b_internvit.sh in NVIDIA/Megatron-LM
arch: llama
layers: 60
hidden: 7168
ffn: 20480
heads: 56
kv_heads: 8
vocab: 64000
tied: false
norm_eps: 1.0e-5
rope_theta: 5000000
