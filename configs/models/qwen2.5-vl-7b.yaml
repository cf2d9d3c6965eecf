# Qwen2.5-VL 7B, a vision-language model (Alibaba)
# Source: examples/qwen2.5vl/model_7b.json in Ascend/MindSpeed-MM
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
  family: qwen
  layers: 32
  hidden: 1280
  ffn: 3420
  heads: 16
  patches: 1024  # assumed: images have any size, and a tile here is 448 x 448 pixels
  merge: 4
  window: 64  # 112 x 112 pixels
  full_every: 8
  rope_sections: [16, 24, 24]
