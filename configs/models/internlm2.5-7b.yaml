# InternLM2 and 2.5, 7B (Shanghai AI Laboratory)
# Source: the layers of internvl2-8b, with the vocabulary of the InternLM2.5 scripts in Ascend/MindSpeed-LLM
arch: llama
layers: 32
hidden: 4096
ffn: 14336
heads: 32
kv_heads: 8
vocab: 92544
tied: false
norm_eps: 1.0e-5
rope_theta: 1000000
