# Out of memory with gigabytes to spare: fixed
model: qwen2.5-7b
cluster: {allocator: expandable}
plan: {framework: deepspeed, zero: 3}
train: {steps: 8, seq: 5376, global_batch: 32, lengths: {mean: 3000, deviation: 2500}}
