# fp16 gradients underflow without a loss scale: fixed
model: {arch: llama, layers: 1, hidden: 64, ffn: 192, heads: 4, vocab: 512}
cluster: {cards: 4}
plan: {framework: mindspeed, micro_batch: 16}
precision: {dtype: fp16, loss_scale: {initial: 65536}}
train: {steps: 4, seq: 64, global_batch: 1024, lr: 3e-3}
