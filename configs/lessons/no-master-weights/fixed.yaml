# No fp32 master weights: fixed
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 4}
plan: {framework: mindspeed, micro_batch: 4}
train: {steps: 200, seq: 32, global_batch: 16, lr: 2e-5}
