# Qwen3-VL 32B, a vision-language model (Alibaba)
# Source: config.json of Qwen/Qwen3-VL-32B-Instruct, as copied in ai-dynamo/aiconfigurator
arch: llama
layers: 64
hidden: 5120
heads: 64
kv_heads: 8
ffn: 25600
vocab: 151936
tied: false
qk_norm: true
norm_eps: 1.0e-6
head_dim: 128
rope_theta: 5000000
vision:
  family: qwen3
  layers: 27
  hidden: 1152
  heads: 16
  ffn: 4304
  patches: 1024  # assumed: images have any size, and a tile here is 512 x 512 pixels
  merge: 4
  deepstack: [8, 16, 24]
  rope_sections: [24, 20, 20]
