# A starved data loader: fixed
model: llama-2-7b
plan: {framework: deepspeed, zero: 1, recompute: full}
train: {steps: 3}
