# An op falls back to the AI CPU: fixed
model: llama-2-7b
plan: {framework: deepspeed, zero: 3}
train: {steps: 3}
