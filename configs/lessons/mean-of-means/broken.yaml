# Averaging the micro-batches' means: broken
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 4}
plan: {framework: mindspeed, micro_batch: 1}
train: {steps: 60, seq: 64, global_batch: 16, lr: 3e-3, lengths: {mean: 20, deviation: 20, min: 2}}
pitfalls: [mean_of_means]
