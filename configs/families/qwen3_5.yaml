# The language model of Qwen3.5 (Alibaba)
# Source: models/qwen3_5 in huggingface/transformers
from: llama
model_type: qwen3_5_text
class: Qwen3_5ForCausalLM
config:
  vocab: {key: vocab_size, default: 248320}
  head_dim: {key: head_dim, default: 256}
  kv_heads: {key: num_key_value_heads, default: 4}
  mlp_bias: null
  qk_norm: {value: true}
  attention_gate: {value: true}
  zero_centred_norms: {value: true}
  delta_net.key_heads: {key: linear_num_key_heads, default: 16}
  delta_net.value_heads: {key: linear_num_value_heads, default: 32}
  delta_net.key_dim: {key: linear_key_head_dim, default: 128}
  delta_net.value_dim: {key: linear_value_head_dim, default: 128}
  delta_net.taps: {key: linear_conv_kernel_dim, default: 4}
mtp: mtp_num_hidden_layers
only:
  attn_output_gate: [true]
rope:
  fraction: 0.25
window:
  layer_types: layer_types
  period: {key: full_attention_interval, default: 4}
  between: linear
tensors:
  shared_gate: mlp.shared_expert.gate_proj
  shared_up: mlp.shared_expert.up_proj
  shared_down: mlp.shared_expert.down_proj
  mtp_layer: mtp.layers.{depth}
  mtp_embed_norm: mtp.pre_fc_norm_embedding
  mtp_hidden_norm: mtp.pre_fc_norm_hidden
  mtp_join: mtp.fc
  mtp_last_norm: mtp.norm
