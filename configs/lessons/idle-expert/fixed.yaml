# ZeRO-3 ranks run different modules: fixed
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64, experts: 8, top_k: 2}
cluster: {cards: 4}
plan: {framework: deepspeed, micro_batch: 1, zero: 3}
train: {steps: 20, seq: 32, global_batch: 16, lr: 3e-3, seed: 1}
