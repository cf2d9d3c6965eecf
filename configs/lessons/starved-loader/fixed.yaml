# A starved data loader: fixed
model: llama-2-7b
plan: {zero: 3}
train: {steps: 3}
