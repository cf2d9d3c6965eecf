# GPT-2 in fp16 under ZeRO-1: the loss scale starts too high, backs off, and probes upward again
model: gpt2
cluster:
  card: ascend-910b3
  cards: 8
plan:
  framework: mindspeed
  zero: 1
  micro_batch: 4
precision:
  dtype: fp16
  loss_scale: {initial: 16777216, window: 10}
train:
  steps: 50
  seq: 1024
  global_batch: 64
  lr: 1.0e-3
  warmup_steps: 5
