# InternVL3 38B, a vision-language model (OpenGVLab)
# Source: the layers of qwen2.5-32b, with the tower and the vocabulary of internvl3-78b
arch: llama
layers: 64
hidden: 5120
ffn: 27648
heads: 40
kv_heads: 8
vocab: 151674
tied: false
qkv_bias: true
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
