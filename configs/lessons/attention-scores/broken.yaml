# Attention loses its fused kernel: broken
model: llama-2-7b
plan: {framework: deepspeed, zero: 3, flash: false}
train: {steps: 3, seq: 4096}
