# Qwen3.5 0.8B, a vision-language model (Alibaba)
# Source: scripts/models/qwen3.5-0.8B.sh in THUDM/slime. The tower and the value heads are those that give its published
# count
arch: llama
layers: 24
hidden: 1024
heads: 8
kv_heads: 2
ffn: 3584
vocab: 248320
tied: true
qk_norm: true
norm_eps: 1.0e-6
zero_centred_norms: true
layer_types: [linear, linear, linear, full]
attention_gate: true
head_dim: 256
delta_net: {key_heads: 16, value_heads: 16, key_dim: 128, value_dim: 128, taps: 4}
rope_theta: 10000000
rope_fraction: 0.25
vision:
  family: qwen3
  layers: 12
  hidden: 768
  heads: 12
  ffn: 3072
  patches: 1024  # assumed: images have any size, and a tile here is 512 x 512 pixels
  merge: 4
  rope_sections: [11, 11, 10]
