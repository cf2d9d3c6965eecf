# InternVL2 40B, a vision-language model (OpenGVLab)
# Source: the layers of yi-34b and the tower of internvl2-26b, as the README of OpenGVLab/InternVL pairs them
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
