# Training on inference cards: fixed
model: qwen2.5-1.5b
cluster: {card: ascend-910b3}
plan: {framework: deepspeed, zero: 3, micro_batch: 1}
train: {steps: 3, seq: 1024}
