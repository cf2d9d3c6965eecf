# A drill: another process takes part of a card's HBM in mid-run, under four ways to make room
model: llama-2-7b
cluster: {card: ascend-910b3, cards: 8}
plan: {framework: deepspeed, zero: 1, micro_batch: 1}
train: {steps: 10, seq: 2048, global_batch: 64, lr: 1.0e-3, warmup_steps: 3}
faults:
  - {kind: hbm_pressure, step: 4, card: 5, bytes: 12 GiB}
strategies:
  empty-cache: {on_oom: [empty_cache]}
  skip-batch: {on_oom: [skip_batch]}
  recompute: {on_oom: [recompute]}
  shard-more: {on_oom: [shard_more]}
