# A drill: one card's gradient turns NaN in a bf16 run, where no loss scaler skips the step
model: llama-2-7b
cluster: {card: ascend-910b3, cards: 8}
plan: {framework: deepspeed, zero: 3}
train: {steps: 12, seq: 4096, global_batch: 64, lr: 1.0e-3, warmup_steps: 3}
checkpoint: {every: 5, storage: 10 GB/s}
faults:
  - {kind: nan_gradient, step: 8, card: 3}
strategies:
  none: {}
  ignore: {on_nan: [ignore]}
  skip: {on_nan: [skip]}
  rollback: {on_nan: [rollback]}
