# The router collapses: fixed
model: {arch: llama, layers: 4, hidden: 64, ffn: 64, heads: 4, vocab: 512, experts: 16, top_k: 2}
cluster: {cards: 4}
plan: {framework: megatron, micro_batch: 4, ep: 4, zero: 1}
train: {steps: 60, seq: 32, global_batch: 16, lr: 1e-2, warmup_steps: 5, seed: 3, balance_loss: 0.05}
