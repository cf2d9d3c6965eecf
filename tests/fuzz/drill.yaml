# The job whose checkpoints' histories are fuzzed.
model: llama-2-7b
plan: {zero: 3, micro_batch: 2}
train: {steps: 6}
checkpoint: {every: 2}
faults:
  - {kind: nan_gradient, step: 2, card: 3}
  - {kind: long_batch, step: 3, factor: 2}
  - {kind: memory_leak, step: 4, card: 1, bytes: 1 GiB}
recovery:
  on_nan: [rollback]
  on_oom: [empty_cache, shrink_micro_batch]
