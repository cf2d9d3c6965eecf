# Clipping on one shard's norm: broken
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 4}
plan: {framework: deepspeed, micro_batch: 4, zero: 2}
train: {steps: 60, seq: 32, global_batch: 16, lr: 3e-3, clip: 0.25}
pitfalls: [local_norm]
