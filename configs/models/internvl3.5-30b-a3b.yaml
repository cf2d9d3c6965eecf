# InternVL3.5 30B-A3B, a vision-language model (OpenGVLab)
# Source: the layers of qwen3-30b-a3b and the tower of internvl2-2b, as the README of OpenGVLab/InternVL pairs them
arch: llama
layers: 48
hidden: 2048
ffn: 768
experts: 128
top_k: 8
heads: 32
kv_heads: 4
vocab: 151936
head_dim: 128
tied: false
qk_norm: true
norm_eps: 1.0e-6
rope_theta: 1000000
vision:
  family: internvl
  layers: 24
  hidden: 1024
  ffn: 4096
  heads: 16
  patches: 1024  # of 14 x 14 pixels, in a tile of 448 x 448
  merge: 4
