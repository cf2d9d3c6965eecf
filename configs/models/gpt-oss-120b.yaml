# gpt-oss 120B, with its experts unquantised (OpenAI)
# Source: config.json of openai/gpt-oss-120b, as copied in ai-dynamo/aiconfigurator
arch: llama
layers: 36
hidden: 2880
heads: 64
kv_heads: 8
ffn: 2880
experts: 128
top_k: 4
vocab: 201088
tied: false
qkv_bias: true
attention_out_bias: true
mlp_bias: true
window: 128
norm_eps: 1.0e-5
layer_types: [sliding, full]
sinks: true
head_dim: 64
rope_theta: 150000
rope_scaling: {type: yarn, factor: 32, original_positions: 4096, beta_fast: 32, beta_slow: 1, truncate: false}
swiglu_limit: 7
router: {bias: true}
