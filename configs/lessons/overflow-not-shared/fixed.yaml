# The overflow flag is not shared: fixed
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 4}
plan: {framework: mindspeed, micro_batch: 4, pp: 2}
precision: {dtype: fp16, loss_scale: {initial: 65536}}
train: {steps: 10, seq: 32, global_batch: 16, lr: 3e-3}
faults: [{kind: nan_gradient, step: 5, card: 0}]
