# A starved data loader: broken
model: llama-2-7b
plan: {framework: deepspeed, zero: 1, recompute: full}
train: {steps: 3}
faults: [{kind: slow_input, step: 1, factor: 2.5}]
