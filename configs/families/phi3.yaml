# Phi-3 and Phi-4 (Microsoft)
# Source: models/phi3 in huggingface/transformers
from: llama
model_type: phi3
class: Phi3ForCausalLM
config:
  vocab: {key: vocab_size, default: 32064}
  norm_eps: {key: rms_norm_eps, default: 1e-5}
  window: sliding_window
  qkv_bias: null
  attention_out_bias: null
  mlp_bias: null
  fused_qkv: {value: true}
  fused_gate_up: {value: true}
rope:
  types: [default, longrope]
  fraction: 1
tensors:
  q: self_attn.qkv_proj
  k: self_attn.qkv_proj
  v: self_attn.qkv_proj
  gate: mlp.gate_up_proj
  up: mlp.gate_up_proj
