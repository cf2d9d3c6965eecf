# Llama-2-70B on 64 cards: tensor groups of 8, 4 interleaved stages and 2 replicas
model: llama-2-70b
cluster:
  card: ascend-910b3
  cards: 64
plan:
  framework: mindspeed
  tp: 8
  sp: true
  pp: 4
  vpp: 2
  zero: 1
train:
  steps: 50
  seq: 4096
  global_batch: 128
  lr: 1.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
