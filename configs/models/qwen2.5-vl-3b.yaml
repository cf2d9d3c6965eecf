# Qwen2.5-VL 3B, a vision-language model (Alibaba)
# Source: examples/qwen2.5vl/model_3b.json in Ascend/MindSpeed-MM
arch: llama
layers: 36
hidden: 2048
ffn: 11008
heads: 16
kv_heads: 2
vocab: 151936
tied: true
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
