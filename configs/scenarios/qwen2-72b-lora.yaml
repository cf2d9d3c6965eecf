# LoRA on Qwen2-72B under ZeRO-3, with samples of varying length, on 2 nodes of 8 x Ascend 910B3
model: qwen2-72b
cluster:
  card: ascend-910b3
  cards: 16
plan:
  framework: transformers
  zero: 3
  micro_batch: 2
  recompute: full
train:
  steps: 50
  seq: 2048
  global_batch: 128
  lora: {rank: 8, alpha: 16, targets: all}
  lengths: {mean: 600, deviation: 400}  # an example; list your own samples' lengths
  prompt_share: 0.3
  lr: 3.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
