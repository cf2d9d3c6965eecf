# MiniMax-M2, 229B (MiniMax)
# Source: config.json of MiniMaxAI/MiniMax-M2, as copied in Ascend/msmodeling
arch: llama
layers: 62
hidden: 3072
heads: 48
kv_heads: 8
ffn: 1536
experts: 256
top_k: 8
vocab: 200064
tied: false
qk_norm: true
norm_eps: 1.0e-6
qk_norm_spans_heads: true
head_dim: 128
rope_theta: 5000000
rope_fraction: 0.5
router: {scores: sigmoid, selection_bias: true}
