# Every card reads the same data: fixed
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 4}
plan: {framework: mindspeed, micro_batch: 4}
train: {steps: 60, seq: 32, global_batch: 16, lr: 3e-3}
