# InternLM3 (Shanghai AI Laboratory)
# Source: the InternLM3 classes in NVIDIA/TensorRT-LLM, which mirror the code of internlm/internlm3-8b-instruct
from: llama
model_type: internlm3
class: InternLM3ForCausalLM
own_code: true
config:
  vocab: {key: vocab_size, default: 128512}
  kv_heads: {key: num_key_value_heads, default: 32}
  qkv_bias: qkv_bias
  attention_out_bias: bias
  mlp_bias: bias
rope:
  types: [default, llama3, linear, yarn, dynamic]
