# InternVL3-78B, as sharded as can be
model: internvl3-78b
cluster: {card: ascend-910b3, cards: 8}
plan: {framework: deepspeed, zero: 3, recompute: full, fuse_loss: true}
precision: {grad_dtype: bf16}
train: {seq: 2048, tiles: 2}
