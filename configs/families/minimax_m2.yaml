# MiniMax-M2 (MiniMax)
# Source: models/minimax_m2 in huggingface/transformers
from: mixtral
model_type: minimax_m2
class: MiniMaxM2ForCausalLM
config:
  vocab: {key: vocab_size, default: 200064}
  head_dim: {key: head_dim, default: 128}
  norm_eps: {key: rms_norm_eps, default: 1e-6}
  window: null
  qk_norm: {value: true}
  qk_norm_spans_heads: {value: true}
  experts: {key: [num_local_experts, num_experts], default: 256}
  top_k: {key: num_experts_per_tok, default: 8}
  router.scores: {value: sigmoid}
  router.selection_bias: {value: true}
rope:
  theta: 5e6
  fraction: 1
  width: rotary_dim
tensors:
  selection_bias: block_sparse_moe.e_score_correction_bias
also_stored_as:
  - router: mlp.gate                # as transformers 5 holds experts in memory
    selection_bias: mlp.e_score_correction_bias
    expert_gate: mlp.experts.gate_up_proj
    expert_up: mlp.experts.gate_up_proj
    expert_down: mlp.experts.down_proj
