# tp 2 on an HCCS mesh: fixed
model: llama-2-7b
plan: {framework: deepspeed, tp: 1, zero: 3}
train: {steps: 3}
