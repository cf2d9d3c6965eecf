# Llama-2-70B under ZeRO-3 with full recompute, on 8 nodes of 8 x Ascend 910B3
model: llama-2-70b
cluster:
  card: ascend-910b3
  cards: 64
plan:
  framework: deepspeed
  zero: 3
  micro_batch: 2
  recompute: full
precision:
  dtype: bf16
train:
  steps: 50
  seq: 4096
  global_batch: 512
  lr: 1.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
