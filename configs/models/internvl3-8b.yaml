# InternVL3 8B, a vision-language model (OpenGVLab)
# Source: examples/internvl3/model_8B.json in Ascend/MindSpeed-MM
arch: llama
layers: 28
hidden: 3584
ffn: 18944
heads: 28
kv_heads: 4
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
