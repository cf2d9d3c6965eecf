# A Llama of 0.8M parameters under ZeRO-2, trained at full size with no miniature
model:
  arch: llama
  layers: 4
  hidden: 128
  ffn: 352
  heads: 4
  kv_heads: 2
  vocab: 256
cluster:
  card: ascend-910b3
  cards: 8
plan:
  framework: deepspeed
  zero: 2
train:
  steps: 50
  seq: 128
  global_batch: 16
  lr: 3.0e-3
  warmup_steps: 5
  lr_schedule: cosine
  miniature: off
