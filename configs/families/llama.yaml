# Llama (Meta), and `arch: llama`. docs/extending.md describes the format.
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
  types: [default, llama3]
tensors:
  wrapper: model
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
also_stored_as:
  - router: mlp.gate                # as transformers 5 holds experts in memory
    expert_gate: mlp.experts.gate_up_proj
    expert_up: mlp.experts.gate_up_proj
    expert_down: mlp.experts.down_proj
