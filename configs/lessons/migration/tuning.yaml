# The migration ladder: communication tuning
model: internvl3-2b
cluster: {cards: 16}
plan: {framework: deepspeed, zero: 2, flash: true, fuse: true, overlap_dp: true, fuse_loss: true, micro_batch: 6}
precision: {dtype: bf16}
train: {steps: 4, seq: 1536, global_batch: 96, tiles: 2, lr: 3e-4}
