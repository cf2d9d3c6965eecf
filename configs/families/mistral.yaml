# Mistral (Mistral AI)
# Source: models/mistral in huggingface/transformers
from: llama
model_type: mistral
class: MistralForCausalLM
config:
  kv_heads: {key: num_key_value_heads, default: 8}
  window: {key: sliding_window, default: 4096}
  qkv_bias: null
  attention_out_bias: null
  mlp_bias: null
window:
  layer_types: layer_types
