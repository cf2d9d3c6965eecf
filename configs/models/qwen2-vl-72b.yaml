# Qwen2-VL 72B, a vision-language model (Alibaba)
# Source: examples/qwen2vl/model_72b.json in the history of Ascend/MindSpeed-MM
arch: llama
layers: 80
hidden: 8192
ffn: 29568
heads: 64
kv_heads: 8
vocab: 152064
tied: false
qkv_bias: true
norm_eps: 1.0e-5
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
