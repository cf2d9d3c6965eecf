# The language model of Gemma 3 (Google)
# Source: models/gemma3 in huggingface/transformers
from: gemma2
model_type: gemma3_text
class: Gemma3ForCausalLM
config:
  vocab: {key: vocab_size, default: 262208}
  qk_norm: {value: true}
  score_cap: null                   # the class keeps the key, and does not apply it
  logit_cap: final_logit_softcapping
rope:
  theta: 1e6
  window_theta: {key: rope_local_base_freq, default: 10000}
window:
  period: {key: sliding_window_pattern, default: 6}
