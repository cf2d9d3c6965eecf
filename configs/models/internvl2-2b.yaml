# InternVL2 2B, a vision-language model (OpenGVLab)
# Source: examples/internvl2/model_2B.json in the history of Ascend/MindSpeed-MM, with InternLM2's rotary base
arch: llama
layers: 24
hidden: 2048
ffn: 8192
heads: 16
kv_heads: 8
vocab: 92553
tied: false
norm_eps: 1.0e-5
rope_theta: 1000000
vision:
  family: internvl
  layers: 24
  hidden: 1024
  ffn: 4096
  heads: 16
  patches: 1024  # of 14 x 14 pixels, in a tile of 448 x 448
  merge: 4
