# InternVL2 4B, a vision-language model (OpenGVLab)
# Source: the layers of phi-3-mini and the tower of internvl2-2b, as the README of OpenGVLab/InternVL pairs them
arch: llama
layers: 32
hidden: 3072
ffn: 8192
heads: 32
vocab: 32064
tied: false
norm_eps: 1.0e-5
rope_theta: 10000
fused_qkv: true
fused_gate_up: true
vision:
  family: internvl
  layers: 24
  hidden: 1024
  ffn: 4096
  heads: 16
  patches: 1024  # of 14 x 14 pixels, in a tile of 448 x 448
  merge: 4
