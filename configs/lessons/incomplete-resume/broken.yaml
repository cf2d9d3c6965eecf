# Resuming with incomplete state: broken
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 4}
plan: {framework: mindspeed, micro_batch: 4}
train: {steps: 50, seq: 32, global_batch: 16, lr: 3e-3, warmup_steps: 30}
checkpoint: {every: 10}
faults: [{kind: card_loss, step: 23, card: 1}]
pitfalls: [weights_only_resume]
recovery: {on_card_loss: [restart]}
