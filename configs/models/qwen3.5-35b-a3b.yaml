# Qwen3.5 35B-A3B, a vision-language model (Alibaba)
# Source: config.json of Qwen/Qwen3.5-35B-A3B, as copied in ai-dynamo/aiconfigurator
arch: llama
layers: 40
hidden: 2048
heads: 16
kv_heads: 2
ffn: 512
experts: 256
top_k: 8
vocab: 248320
tied: false
qk_norm: true
norm_eps: 1.0e-6
zero_centred_norms: true
layer_types: [linear, linear, linear, full]
attention_gate: true
head_dim: 256
delta_net: {key_heads: 16, value_heads: 32, key_dim: 128, value_dim: 128, taps: 4}
rope_theta: 10000000
rope_fraction: 0.25
shared_ffn: 512
shared_gate: true
vision:
  family: qwen3
  layers: 27
  hidden: 1152
  heads: 16
  ffn: 4304
  patches: 1024  # assumed: images have any size, and a tile here is 512 x 512 pixels
  merge: 4
  rope_sections: [11, 11, 10]
