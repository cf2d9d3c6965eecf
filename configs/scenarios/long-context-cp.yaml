# Llama-3.1-8B on sequences of 128K tokens, each split over a ring of 8 tensor groups
model: llama-3.1-8b
cluster:
  card: ascend-910b3
  cards: 32
plan:
  framework: mindspeed
  tp: 4
  sp: true
  cp: 8
  cp_style: ring
  zero: 1
train:
  steps: 50
  seq: 131072
  global_batch: 8
  lr: 1.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
