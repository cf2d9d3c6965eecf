# Llama-2-13B fits one node by parking activations on the host; compare recompute
model: llama-2-13b
cluster:
  card: ascend-910b3
  cards: 8
plan:
  framework: mindformers
  zero: 3
  micro_batch: 2
  offload: [activations]
train:
  steps: 50
  seq: 4096
  global_batch: 64
  lr: 1.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
