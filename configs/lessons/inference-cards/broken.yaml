# Training on inference cards: broken
model: qwen2.5-1.5b
cluster: {card: atlas-300i-pro}
plan: {framework: deepspeed, zero: 3, micro_batch: 1}
train: {steps: 3, seq: 1024}
