# Qwen2-VL 7B, a vision-language model (Alibaba)
# Source: examples/qwen2vl/model_7b.json in the history of Ascend/MindSpeed-MM
arch: llama
layers: 28
hidden: 3584
ffn: 18944
heads: 28
kv_heads: 4
vocab: 152064
tied: false
qkv_bias: true
norm_eps: 1.0e-6
rope_theta: 1000000
vision:
  family: qwen3  # its blocks, with no position table; the real tower has another form of GELU
  layers: 32
  hidden: 1280
  ffn: 5120
  heads: 16
  patches: 1024  # assumed: images have any size, and a tile here is 448 x 448 pixels
  patch_values: 1176
  merge: 4
  positions: 0
  rope_sections: [16, 24, 24]
