# One straggler: fixed
model: llama-2-7b
cluster: {cards: 64}
plan: {framework: deepspeed, zero: 3, micro_batch: 2}
train: {steps: 3}
