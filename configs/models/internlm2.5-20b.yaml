# InternLM2 and 2.5, 20B (Shanghai AI Laboratory)
# Source: the layers of internvl2-26b, with the vocabulary of the InternLM2.5 scripts in Ascend/MindSpeed-LLM
arch: llama
layers: 48
hidden: 6144
ffn: 16384
heads: 48
kv_heads: 8
vocab: 92544
tied: false
norm_eps: 1.0e-5
rope_theta: 1000000
