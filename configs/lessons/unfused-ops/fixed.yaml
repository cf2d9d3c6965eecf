# Unfused ops and launch cost: fixed
model: qwen2.5-1.5b
plan: {framework: deepspeed, zero: 0, fuse: true}
train: {steps: 3, seq: 1280}
profile:
  memory: {hidden_copies: 0, fused_swiglu: true}
