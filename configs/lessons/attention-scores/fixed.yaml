# Attention loses its fused kernel: fixed
model: llama-2-7b
plan: {framework: deepspeed, zero: 3, flash: true}
train: {steps: 3, seq: 4096}
