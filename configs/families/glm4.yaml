# GLM-4-0414 (Zhipu AI)
# Source: models/glm4 in huggingface/transformers
from: llama
model_type: glm4
class: Glm4ForCausalLM
config:
  vocab: {key: vocab_size, default: 151552}
  head_dim: {key: head_dim, default: 128}
  kv_heads: {key: num_key_value_heads, default: 2}
  norm_eps: {key: rms_norm_eps, default: 1.5625e-7}
  qkv_bias: {key: attention_bias, default: true}
  attention_out_bias: null
  mlp_bias: null
  output_norms: {value: true}
  fused_gate_up: {value: true}
  rope_pairs: {value: neighbours}
rope:
  fraction: 0.5
tensors:
  gate: mlp.gate_up_proj
  up: mlp.gate_up_proj
