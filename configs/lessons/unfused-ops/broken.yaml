# Unfused ops and launch cost: broken
model: qwen2.5-1.5b
plan: {framework: deepspeed, zero: 0, fuse: false}
train: {steps: 3, seq: 1280}
