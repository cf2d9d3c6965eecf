# The logits outgrow the model: broken
model: qwen3-4b
plan: {framework: deepspeed, zero: 3, recompute: full, micro_batch: 2}
train: {steps: 3, seq: 24576, global_batch: 16}
