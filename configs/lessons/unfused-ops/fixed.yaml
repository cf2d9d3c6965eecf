# Unfused ops and launch cost: fixed
model: qwen2.5-0.5b
plan: {framework: deepspeed, zero: 1, fuse: true}
train: {steps: 3, seq: 128}
