# GPT-2 (OpenAI), and `arch: gpt`
# Source: models/gpt2 in huggingface/transformers
model_type: gpt2
class: GPT2LMHeadModel
blocks:
  norm: layer
  activation: gelu_tanh
  gated: false
  positions: learned
  always_biased: true
  tied: true
  vocab: 50257
config:
  init_std: initializer_range
  layers: {key: [n_layer, num_hidden_layers], default: 12}
  hidden: {key: [n_embd, hidden_size], default: 768}
  heads: {key: [n_head, num_attention_heads], default: 12}
  positions: {key: [n_positions, max_position_embeddings], default: 1024}
  ffn: n_inner
  vocab: {key: vocab_size, default: 50257}
  norm_eps: {key: layer_norm_epsilon, default: 1e-5}
  tied: tie_word_embeddings
only:
  activation_function: [gelu_new, gelu_pytorch_tanh, gelu_fast]
exports:                            # the class has dropout unless it is told otherwise
  attn_pdrop: 0.0
  embd_pdrop: 0.0
  resid_pdrop: 0.0
tensors:
  transposed: true                  # Conv1D keeps its weight as [in, out]
  embed: transformer.wte
  positions: transformer.wpe
  final_norm: transformer.ln_f
  head: lm_head
  layers: transformer.h
  attn_norm: ln_1
  q: attn.c_attn
  k: attn.c_attn
  v: attn.c_attn
  out: attn.c_proj
  mlp_norm: ln_2
  up: mlp.c_fc
  down: mlp.c_proj
