# A starved data loader: fixed
model: llama-2-7b
plan: {framework: deepspeed, zero: 3}
train: {steps: 3}
