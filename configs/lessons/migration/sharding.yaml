# The migration ladder: gradient and optimizer sharding
model: internvl3-2b
cluster: {cards: 16}
plan: {framework: deepspeed, zero: 2, flash: false, fuse: false, overlap_dp: false}
precision: {dtype: fp32}
train: {steps: 4, seq: 1536, global_batch: 96, tiles: 2, lr: 3e-4}
