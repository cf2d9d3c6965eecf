# Unfused ops and launch cost: fixed
model: qwen2.5-0.5b
plan: {framework: deepspeed, fuse: true}
train: {steps: 3, seq: 192}
