# Clipping before unscaling: broken
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 4}
plan: {framework: mindspeed, micro_batch: 4}
precision: {dtype: fp16, loss_scale: {initial: 65536}}
train: {steps: 60, seq: 32, global_batch: 16, lr: 3e-3, eps: 1e-6}
pitfalls: [clip_before_unscale]
