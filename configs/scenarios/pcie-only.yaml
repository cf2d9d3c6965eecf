# Llama-2-13B split over 8 cards that have only PCIe; compare hccs
model: llama-2-13b
cluster:
  card: ascend-910b3
  cards: 8
  card_links: false
plan:
  framework: mindspeed
  tp: 8
  sp: true
  micro_batch: 2
train:
  steps: 50
  seq: 4096
  global_batch: 32
  lr: 1.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
