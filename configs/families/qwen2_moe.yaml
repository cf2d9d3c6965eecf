# Qwen1.5 and Qwen2 with experts (Alibaba)
# Source: models/qwen2_moe in huggingface/transformers
from: llama
model_type: qwen2_moe
class: Qwen2MoeForCausalLM
config:
  ffn: {key: moe_intermediate_size, required: true}
  vocab: {key: vocab_size, default: 151936}
  kv_heads: {key: num_key_value_heads, default: 16}
  qkv_bias: {key: qkv_bias, default: true}
  attention_out_bias: null
  mlp_bias: null
  experts: {key: num_experts, default: 60}
  top_k: {key: num_experts_per_tok, default: 4}
  normalize_top_k: {key: norm_topk_prob, default: false}
  dense_layers: mlp_only_layers
  dense_ffn: {key: intermediate_size, default: 5632}
  shared_ffn: {key: shared_expert_intermediate_size, default: 5632}
  shared_gate: {value: true}
sparse_step: decoder_sparse_step
only:
  use_sliding_window: [false]
tensors:
  shared_gate: mlp.shared_expert.gate_proj
  shared_up: mlp.shared_expert.up_proj
  shared_down: mlp.shared_expert.down_proj
