# The logits outgrow the model: fixed
model: qwen3-4b
plan: {framework: deepspeed, zero: 3, recompute: full, micro_batch: 2, fuse_loss: true}
train: {steps: 3, seq: 24576, global_batch: 16}
