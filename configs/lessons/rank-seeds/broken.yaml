# Each rank has a seed of its own: broken
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 4}
plan: {framework: fsdp, micro_batch: 4, zero: 3, shard_group: 2}
train: {steps: 60, seq: 32, global_batch: 16, lr: 3e-3}
pitfalls: [rank_seeds]
