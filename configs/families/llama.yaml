# Llama (Meta), and `arch: llama`. docs/internals/extending.md describes the format.
# Source: models/llama in huggingface/transformers
model_type: llama
class: LlamaForCausalLM
blocks:
  norm: rms
  activation: silu
  gated: true
  positions: rotary
  always_biased: false
  tied: false
  vocab: 32000
config:
  init_std: initializer_range
  layers: {key: num_hidden_layers, required: true}
  hidden: {key: hidden_size, required: true}
  heads: {key: num_attention_heads, required: true}
  ffn: {key: intermediate_size, required: true}
  vocab: {key: vocab_size, default: 32000}
  head_dim: head_dim
  kv_heads: num_key_value_heads
  norm_eps: {key: rms_norm_eps, default: 1e-6}
  tied: tie_word_embeddings
  qkv_bias: attention_bias
  attention_out_bias: attention_bias
  mlp_bias: mlp_bias
only:
  hidden_act: [silu, swish]
rope:
  types: [default, llama3, linear, yarn, longrope]
tensors:
  embed: model.embed_tokens
  final_norm: model.norm
  head: lm_head
  layers: model.layers
  attn_norm: input_layernorm
  q: self_attn.q_proj
  k: self_attn.k_proj
  v: self_attn.v_proj
  q_norm: self_attn.q_norm
  k_norm: self_attn.k_norm
  out: self_attn.o_proj
  mlp_norm: post_attention_layernorm
  gate: mlp.gate_proj
  up: mlp.up_proj
  down: mlp.down_proj
  router: mlp.gate
  expert_gate: mlp.experts.{expert}.gate_proj
  expert_up: mlp.experts.{expert}.up_proj
  expert_down: mlp.experts.{expert}.down_proj
  # The blocks that only later families have, under their usual names
  q_gate: self_attn.q_proj
  sinks: self_attn.sinks
  q_down: self_attn.q_a_proj
  q_latent_norm: self_attn.q_a_layernorm
  q_up: self_attn.q_b_proj
  kv_down: self_attn.kv_a_proj_with_mqa
  k_rope: self_attn.kv_a_proj_with_mqa
  kv_latent_norm: self_attn.kv_a_layernorm
  kv_up: self_attn.kv_b_proj
  v_up: self_attn.kv_b_proj
  delta_q: linear_attn.in_proj_qkv
  delta_k: linear_attn.in_proj_qkv
  delta_v: linear_attn.in_proj_qkv
  delta_z: linear_attn.in_proj_z
  delta_b: linear_attn.in_proj_b
  delta_a: linear_attn.in_proj_a
  conv_q: linear_attn.conv1d
  conv_k: linear_attn.conv1d
  conv_v: linear_attn.conv1d
  a_log: linear_attn.A_log
  dt_bias: linear_attn.dt_bias
  delta_norm: linear_attn.norm
  delta_out: linear_attn.out_proj
  attn_out_norm: post_self_attn_layernorm
  mlp_out_norm: post_mlp_layernorm
  selection_bias: mlp.gate.e_score_correction_bias
  shared_gate: mlp.shared_experts.gate_proj
  shared_up: mlp.shared_experts.up_proj
  shared_down: mlp.shared_experts.down_proj
  shared_switch: mlp.shared_expert_gate
  mtp_layer: model.layers.{layer}
  mtp_embed_norm: model.layers.{layer}.enorm
  mtp_hidden_norm: model.layers.{layer}.hnorm
  mtp_join: model.layers.{layer}.eh_proj
  mtp_last_norm: model.layers.{layer}.shared_head.norm
also_stored_as:
  - router: mlp.gate                # as transformers 5 holds experts in memory
    expert_gate: mlp.experts.gate_up_proj
    expert_up: mlp.experts.gate_up_proj
    expert_down: mlp.experts.down_proj
