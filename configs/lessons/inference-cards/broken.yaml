# Training on inference cards: broken
model: {from: qwen2.5-7b, layers: 8}
cluster: {card: atlas-300i-pro}
plan: {framework: deepspeed, zero: 3, micro_batch: 1, fuse_loss: true}
train: {steps: 3, seq: 3072}
