# A drill: a card vanishes, and the job restarts on a spare or shrinks to the cards left
model: llama-2-7b
cluster: {card: ascend-910b3, cards: 8}
plan: {framework: deepspeed, zero: 3}
train: {steps: 12, seq: 4096, global_batch: 224, lr: 1.0e-3, warmup_steps: 3}  # 224 splits over 8 cards and over 7
checkpoint: {every: 5, storage: 10 GB/s}
faults:
  - {kind: card_loss, step: 9, card: 6}
recovery: {timeout: 10 min, restart: 5 min}
strategies:
  none: {}
  spare: {on_card_loss: [restart]}
  spare-tuned: {on_card_loss: [restart], timeout: 1 min, checkpoint_every: 2}
  shrink: {on_card_loss: [shrink]}
