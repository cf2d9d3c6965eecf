# openPangu-Embedded (Huawei)
# Source: configuration_openpangu_dense.py and modeling_openpangu_dense.py of openPangu-Embedded-7B
from: llama
model_type: PanguEmbedded
class: PanguEmbeddedForCausalLM
own_code: true
config:
  vocab: {key: vocab_size, default: 153376}
  kv_heads: {key: num_key_value_heads, default: 8}
  norm_eps: {key: rms_norm_eps, default: 1e-5}
  qkv_bias: {key: bias, default: true}
  attention_out_bias: {key: bias, default: true}
  mlp_bias: null
rope:
  theta: 1.6e7
