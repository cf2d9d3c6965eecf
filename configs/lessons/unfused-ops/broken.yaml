# Unfused ops and launch cost: broken
model: qwen2.5-0.5b
plan: {framework: deepspeed, zero: 1, fuse: false}
train: {steps: 3, seq: 128}
