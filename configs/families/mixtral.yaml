# Mixtral (Mistral AI)
# Source: models/mixtral in huggingface/transformers
from: mistral
model_type: mixtral
class: MixtralForCausalLM
config:
  norm_eps: {key: rms_norm_eps, default: 1e-5}
  window: sliding_window
  experts: {key: [num_local_experts, num_experts], default: 8}
  top_k: {key: num_experts_per_tok, default: 2}
window: null
rope:
  theta: 1e6
tensors:
  router: block_sparse_moe.gate
  expert_gate: block_sparse_moe.experts.{expert}.w1
  expert_up: block_sparse_moe.experts.{expert}.w3
  expert_down: block_sparse_moe.experts.{expert}.w2
