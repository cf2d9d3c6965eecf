# Mixtral-8x7B on 32 cards: a stage in each node, and an expert on each card
model: mixtral-8x7b
cluster:
  card: ascend-910b3
  cards: 32
plan:
  framework: mindspeed
  ep: 8
  pp: 4
  zero: 1
  recompute: full
train:
  steps: 50
  seq: 4096
  global_batch: 256
  lr: 1.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
