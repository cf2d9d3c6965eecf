# GLM-4.5 (Zhipu AI)
# Source: models/glm4_moe in huggingface/transformers
from: llama
model_type: glm4_moe
class: Glm4MoeForCausalLM
config:
  ffn: {key: moe_intermediate_size, required: true}
  vocab: {key: vocab_size, default: 151552}
  kv_heads: {key: num_key_value_heads, default: 8}
  norm_eps: {key: rms_norm_eps, default: 1e-5}
  attention_out_bias: null
  mlp_bias: null
  qk_norm: use_qk_norm
  experts: {key: [n_routed_experts, num_local_experts], default: 128}
  top_k: {key: num_experts_per_tok, default: 8}
  normalize_top_k: norm_topk_prob
  dense_layers: {key: first_k_dense_replace, default: 1}
  dense_ffn: {key: intermediate_size, default: 10944}
  shared_ffn: {key: n_shared_experts, default: 1, times: ffn}
  router.groups: n_group
  router.top_groups: topk_group
  router.scale: routed_scaling_factor
  router.scores: {value: sigmoid}
  router.selection_bias: {value: true}
  router.group_rank_by: {value: 2}
mtp: num_nextn_predict_layers
rope:
  fraction: 0.5
