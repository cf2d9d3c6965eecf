# gpt-oss (OpenAI)
# Source: models/gpt_oss in huggingface/transformers
from: llama
model_type: gpt_oss
class: GptOssForCausalLM
config:
  vocab: {key: vocab_size, default: 201088}
  head_dim: {key: head_dim, default: 64}
  kv_heads: {key: num_key_value_heads, default: 8}
  norm_eps: {key: rms_norm_eps, default: 1e-5}
  qkv_bias: {key: attention_bias, default: true}
  attention_out_bias: {key: attention_bias, default: true}
  mlp_bias: {value: true}
  window: {key: sliding_window, default: 128}
  sinks: {value: true}
  swiglu_limit: {key: swiglu_limit, default: 7}
  experts: {key: [num_local_experts, num_experts], default: 128}
  top_k: {key: num_experts_per_tok, default: 4}
  router.bias: {value: true}
only:
  swiglu_alpha: [1.702]
rope:
  theta: 150000
  required: true                    # its default is not the plain one
window:
  layer_types: layer_types
  period: {value: 2}
tensors:
  experts_transposed: true
  experts_interleaved: true         # the gate has the even outputs
  router: mlp.router
  expert_gate: mlp.experts.gate_up_proj
  expert_up: mlp.experts.gate_up_proj
  expert_down: mlp.experts.down_proj
also_stored_as: null
