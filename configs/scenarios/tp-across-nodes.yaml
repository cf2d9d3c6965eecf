# Llama-2-13B on two nodes, each tensor group spread over both; compare tp-in-node
model: llama-2-13b
cluster:
  card: ascend-910b3
  cards: 16
plan:
  framework: mindspeed
  tp: 8
  sp: true
  zero: 1
  micro_batch: 2
  order: [dp, tp]  # a tensor group takes every second card
train:
  steps: 50
  seq: 4096
  global_batch: 64
  lr: 1.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
