# A GEMM that accumulates in fp16: fixed
model: {arch: llama, layers: 1, hidden: 512, ffn: 2048, heads: 4, vocab: 64}
cluster: {cards: 2}
plan: {framework: mindspeed, micro_batch: 4}
precision: {dtype: fp16, loss_scale: {initial: 65536}}
train: {steps: 4, seq: 32, global_batch: 8, lr: 3e-4}
