# InternVL3-8B with its vision tower frozen, in 4 stages on one node of 8 x Ascend 910B3
model: internvl3-8b
cluster:
  card: ascend-910b3
  cards: 8
plan:
  framework: mindspeed
  pp: 4
  stage_layers: [6, 8, 8, 6]  # the first also holds the tower, and the last the head
  zero: 1
train:
  steps: 50
  seq: 4096
  global_batch: 64
  freeze: [vision]
  tiles: 4
  lengths: {mean: 1800, deviation: 400, min: 1100}  # an example, with the 1024 image tokens
  lr: 1.0e-3  # suits the miniature; time and memory do not depend on it
  warmup_steps: 5
