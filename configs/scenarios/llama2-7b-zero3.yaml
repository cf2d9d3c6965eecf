# Llama-2-7B under ZeRO-3 in bf16, on one node of 8 x Ascend 910B3
model: llama-2-7b
cluster:
  card: ascend-910b3
  cards: 8
plan:
  framework: deepspeed
  zero: 3
  micro_batch: 1
precision:
  dtype: bf16
train:
  steps: 50
  seq: 4096
  global_batch: 64
  lr: 1.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
