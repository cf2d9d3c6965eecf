# Accumulating gradients in bf16: fixed
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 2}
plan: {framework: mindspeed, micro_batch: 1}
precision: {grad_dtype: fp32}
train: {steps: 3, seq: 8, global_batch: 4096, lr: 3e-3}
