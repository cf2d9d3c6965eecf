# DeepSeek-V2 (DeepSeek)
# Source: models/deepseek_v2 in huggingface/transformers
from: llama
model_type: deepseek_v2
class: DeepseekV2ForCausalLM
config:
  ffn: {key: moe_intermediate_size, required: true}
  vocab: {key: vocab_size, default: 102400}
  head_dim: null                    # a saved one is the rotary width
  qkv_bias: null
  attention_out_bias: null
  mlp_bias: null
  latent.kv_rank: {key: kv_lora_rank, default: 512}
  latent.q_rank: {key: q_lora_rank, default: 1536}
  latent.plain_dim: {key: qk_nope_head_dim, default: 128}
  latent.rope_dim: {key: qk_rope_head_dim, default: 64}
  latent.value_dim: {key: v_head_dim, default: 128}
  experts: {key: [n_routed_experts, num_experts], default: 64}
  top_k: {key: num_experts_per_tok, required: true}
  normalize_top_k: {value: false}
  dense_layers: first_k_dense_replace
  dense_ffn: {key: intermediate_size, default: 11008}
  shared_ffn: {key: n_shared_experts, default: 2, times: ffn}
  router.groups: {key: n_group, when: {topk_method: group_limited_greedy}}
  router.top_groups: topk_group
  router.scale: routed_scaling_factor
only:
  attention_bias: [false]
  mlp_bias: [false]
  moe_layer_freq: [1]
  scoring_func: [softmax]
  topk_method: [greedy, group_limited_greedy]
  norm_topk_prob: [false]
rope:
  types: [default, yarn]
