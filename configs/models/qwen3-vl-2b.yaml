# Qwen3-VL 2B, a vision-language model (Alibaba)
# Source: config.json of Qwen/Qwen3-VL-2B-Instruct, as copied in ai-dynamo/aiconfigurator
arch: llama
layers: 28
hidden: 2048
heads: 16
kv_heads: 8
ffn: 6144
vocab: 151936
tied: true
qk_norm: true
norm_eps: 1.0e-6
head_dim: 128
rope_theta: 5000000
vision:
  family: qwen3
  layers: 24
  hidden: 1024
  heads: 16
  ffn: 4096
  patches: 1024  # assumed: images have any size, and a tile here is 512 x 512 pixels
  merge: 4
  deepstack: [5, 11, 17]
  rope_sections: [24, 20, 20]
