# A tile too large for the Unified Buffer: fixed
model: llama-2-7b
plan: {framework: deepspeed, zero: 3}
train: {steps: 3}
pitfalls: [{kind: fixed_tile, bytes: 96 KiB}]
