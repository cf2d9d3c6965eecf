# Qwen3-Next (Alibaba)
# Source: models/qwen3_next in huggingface/transformers
from: qwen3_5_moe
model_type: qwen3_next
class: Qwen3NextForCausalLM
config:
  vocab: {key: vocab_size, default: 151936}
  experts: {key: num_experts, default: 512}
  top_k: {key: num_experts_per_tok, default: 10}
  normalize_top_k: norm_topk_prob
  dense_layers: mlp_only_layers
  dense_ffn: {key: intermediate_size, default: 5632}
  delta_net.fused: {value: true}
sparse_step: decoder_sparse_step
tensors:
  delta_q: linear_attn.in_proj_qkvz
  delta_k: linear_attn.in_proj_qkvz
  delta_v: linear_attn.in_proj_qkvz
  delta_z: linear_attn.in_proj_qkvz
  delta_b: linear_attn.in_proj_ba
  delta_a: linear_attn.in_proj_ba
