# Gemma 2 (Google)
# Source: models/gemma2 in huggingface/transformers
from: llama
model_type: gemma2
class: Gemma2ForCausalLM
config:
  vocab: {key: vocab_size, default: 256000}
  head_dim: {key: head_dim, default: 256}
  kv_heads: {key: num_key_value_heads, default: 4}
  tied: {key: tie_word_embeddings, default: true}
  mlp_bias: null
  window: {key: sliding_window, default: 4096}
  score_scalar: {key: query_pre_attn_scalar, default: 256}
  score_cap: {key: attn_logit_softcapping, default: 50}
  logit_cap: {key: final_logit_softcapping, default: 30}
  activation: {value: gelu_tanh}
  zero_centred_norms: {value: true}
  output_norms: {value: true}
  scaled_embedding: {value: true}
only:
  hidden_act: null                  # the class reads the next in its place
  hidden_activation: [gelu_pytorch_tanh]
  use_bidirectional_attention: [false]
window:
  layer_types: layer_types
  period: {value: 2}
tensors:
  attn_out_norm: post_attention_layernorm
  mlp_norm: pre_feedforward_layernorm
  mlp_out_norm: post_feedforward_layernorm
