# InternLM2 and 2.5, 1.8B (Shanghai AI Laboratory)
# Source: the layers of internvl2-2b, with the vocabulary of the InternLM2.5 scripts in Ascend/MindSpeed-LLM
arch: llama
layers: 24
hidden: 2048
ffn: 8192
heads: 16
kv_heads: 8
vocab: 92544
tied: false
norm_eps: 1.0e-5
rope_theta: 1000000
