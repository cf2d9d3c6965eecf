# ckpt/ is this job after two steps, in version 1 of the format. Never write it again: it must keep opening as it is.
model: {arch: llama, layers: 1, hidden: 8, ffn: 12, heads: 2, vocab: 11, init_std: 0.2}
cluster: {cards: 2}
plan: {zero: 1}
precision: {dtype: fp32}
train: {steps: 5, seq: 8, global_batch: 4, lr: 0.01}
checkpoint: {dir: ckpt}
