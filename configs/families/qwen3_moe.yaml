# Qwen3 with experts (Alibaba)
# Source: models/qwen3_moe in huggingface/transformers
from: qwen3
model_type: qwen3_moe
class: Qwen3MoeForCausalLM
config:
  ffn: {key: moe_intermediate_size, required: true}
  head_dim: head_dim
  kv_heads: {key: num_key_value_heads, default: 4}
  experts: {key: [num_experts, num_local_experts], default: 128}
  top_k: {key: num_experts_per_tok, default: 8}
  normalize_top_k: {key: norm_topk_prob, default: false}
  dense_layers: mlp_only_layers
  dense_ffn: {key: intermediate_size, default: 6144}
sparse_step: decoder_sparse_step
window:
  layer_types: null
  first_layer: null
