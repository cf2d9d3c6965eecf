# Llama-2-7B sharded within each of four nodes on 100 Gb/s; compare zero3-slow-network
model: llama-2-7b
cluster:
  card: ascend-910b3
  cards: 32
  network_per_node: 100 Gb/s
plan:
  framework: fsdp
  zero: 3
  shard_group: 8
train:
  steps: 50
  seq: 4096
  global_batch: 256
  lr: 1.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
