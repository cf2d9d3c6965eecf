# Kernels too small to gain from double buffering: fixed
model: {from: gpt2-medium, vocab: 50304}
plan: {framework: mindformers, micro_batch: 256, fuse_loss: true}
precision: {grad_dtype: fp32}
train: {steps: 3, seq: 32, global_batch: 2048}
