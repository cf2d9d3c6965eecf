# Qwen2 and Qwen2.5 (Alibaba)
# Source: models/qwen2 in huggingface/transformers
from: llama
model_type: qwen2
class: Qwen2ForCausalLM
config:
  vocab: {key: vocab_size, default: 151936}
  kv_heads: {key: num_key_value_heads, default: 32}
  window: {key: sliding_window, default: 4096}
  qkv_bias: {value: true}
  attention_out_bias: null
  mlp_bias: null
window:
  switch: use_sliding_window
  layer_types: layer_types
  first_layer: {key: max_window_layers, default: 28}
