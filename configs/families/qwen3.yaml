# Qwen3 (Alibaba)
# Source: models/qwen3 in huggingface/transformers
from: qwen2
model_type: qwen3
class: Qwen3ForCausalLM
config:
  head_dim: {key: head_dim, default: 128}
  qkv_bias: attention_bias
  attention_out_bias: attention_bias
  qk_norm: {value: true}
