model: {arch: llama, layers: 1, hidden: 8, ffn: 12, heads: 2, vocab: 11, init_std: 0.2}
cluster: {cards: 2}
plan: {zero: 1}
precision: {dtype: fp16, loss_scale: {initial: 524288, window: 2}}
train: {steps: 8, seq: 8, global_batch: 4, lr: 0.01}
