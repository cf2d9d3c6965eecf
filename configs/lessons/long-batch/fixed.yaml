# Out of memory in the middle of a run: fixed
model: llama-2-7b
cluster: {allocator: expandable}
plan: {framework: deepspeed, zero: 3}
train: {steps: 20, seq: 6144, global_batch: 8, lengths: {mean: 1500, deviation: 2000}}
