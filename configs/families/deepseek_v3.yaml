# DeepSeek-V3 and R1 (DeepSeek)
# Source: models/deepseek_v3 in huggingface/transformers
from: deepseek_v2
model_type: deepseek_v3
class: DeepseekV3ForCausalLM
config:
  vocab: {key: vocab_size, default: 129280}
  kv_heads: {key: num_key_value_heads, default: 128}
  experts: {key: [n_routed_experts, num_local_experts], default: 256}
  top_k: {key: num_experts_per_tok, default: 8}
  normalize_top_k: {key: norm_topk_prob, default: true}
  dense_layers: {key: first_k_dense_replace, default: 3}
  dense_ffn: {key: intermediate_size, default: 18432}
  shared_ffn: {key: n_shared_experts, default: 1, times: ffn}
  router.groups: {key: n_group, default: 8}
  router.top_groups: {key: topk_group, default: 4}
  router.scale: {key: routed_scaling_factor, default: 2.5}
  router.scores: {value: sigmoid}
  router.selection_bias: {value: true}
  router.group_rank_by: {value: 2}
mtp: num_nextn_predict_layers
only:
  scoring_func: [sigmoid]
  topk_method: [noaux_tc]
  norm_topk_prob: null
  rope_interleave: [true]
