# InternVL2.5 4B, a vision-language model (OpenGVLab)
# Source: examples/internvl2.5/model_4B.json in the history of Ascend/MindSpeed-MM
arch: llama
layers: 36
hidden: 2048
ffn: 11008
heads: 16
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
