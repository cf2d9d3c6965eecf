# InternVL3.5 241B-A28B, a vision-language model (OpenGVLab)
# Source: the layers of qwen3-235b-a22b and the tower of internvl2-26b, as the README of OpenGVLab/InternVL pairs them
arch: llama
layers: 94
hidden: 4096
ffn: 1536
experts: 128
top_k: 8
heads: 64
kv_heads: 4
vocab: 151936
head_dim: 128
tied: false
qk_norm: true
norm_eps: 1.0e-6
rope_theta: 1000000
vision:
  family: internvl
  layers: 45
  hidden: 3200
  ffn: 12800
  heads: 25
  patches: 1024  # of 14 x 14 pixels, in a tile of 448 x 448
  merge: 4
  norm: rms
  qkv_bias: false
  qk_norm: true
