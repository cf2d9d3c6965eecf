# InternVL3 78B, a vision-language model (OpenGVLab)
# Source: examples/internvl3/model_78B.json in Ascend/MindSpeed-MM
arch: llama
layers: 80
hidden: 8192
ffn: 29568
heads: 64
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
