# The model is loaded whole before it is sharded: broken
model: qwen2.5-72b
cluster: {cards: 64}
plan: {framework: deepspeed, zero: 3, recompute: full, micro_batch: 2}
train: {steps: 3}
load: {weights: card}
