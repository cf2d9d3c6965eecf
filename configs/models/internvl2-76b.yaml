# InternVL2 Llama3 76B, a vision-language model (OpenGVLab)
# Source: examples/internvl2/model_76B.json in the history of Ascend/MindSpeed-MM
arch: llama
layers: 80
hidden: 8192
ffn: 28672
heads: 64
kv_heads: 8
vocab: 128265
tied: false
norm_eps: 1.0e-5
rope_theta: 500000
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
