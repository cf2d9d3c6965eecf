# InternVL3 1B, a vision-language model (OpenGVLab)
# Source: the layers of qwen2.5-0.5b, with the tower and the vocabulary of internvl3-2b
arch: llama
layers: 24
hidden: 896
ffn: 4864
heads: 14
kv_heads: 2
vocab: 151674
tied: false
qkv_bias: true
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
