# Training on inference cards: fixed
model: {from: qwen2.5-7b, layers: 8}
cluster: {card: ascend-910b3}
plan: {framework: deepspeed, zero: 3, micro_batch: 1, fuse_loss: true}
train: {steps: 3, seq: 3072}
