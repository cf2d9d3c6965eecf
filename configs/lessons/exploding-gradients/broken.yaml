# Gradients explode without warm-up and clipping: broken
model: {arch: llama, layers: 2, hidden: 256, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 4}
plan: {framework: mindspeed, micro_batch: 4}
train: {steps: 30, seq: 32, global_batch: 16, lr: 0.3, betas: [0.9, 0.999], clip: 0}
