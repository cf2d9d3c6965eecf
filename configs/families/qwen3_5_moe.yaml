# The language model of Qwen3.5 with experts (Alibaba)
# Source: models/qwen3_5_moe in huggingface/transformers
from: qwen3_5
model_type: qwen3_5_moe_text
class: Qwen3_5MoeForCausalLM
config:
  ffn: {key: moe_intermediate_size, required: true}
  kv_heads: {key: num_key_value_heads, default: 2}
  experts: {key: num_experts, default: 256}
  top_k: {key: num_experts_per_tok, default: 8}
  shared_ffn: {key: shared_expert_intermediate_size, default: 512}
  shared_gate: {value: true}
