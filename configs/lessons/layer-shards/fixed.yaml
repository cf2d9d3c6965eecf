# Sharding by whole layers: fixed
model: qwen2.5-7b
cluster: {card: ascend-910b4, cards: 16, allocator: expandable}
plan: {framework: deepspeed, zero: 3, recompute: full, micro_batch: 4, fuse_loss: true}
train: {steps: 3, seq: 6144}
