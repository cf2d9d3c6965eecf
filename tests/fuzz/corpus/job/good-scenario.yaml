model: {from: gpt2, layers: 2}
cluster: {card: ascend-910b3, cards: 8, hbm: 32 GiB}
plan: &plan {zero: 1, tp: 2, pp: 2}
train: {lr: 3e-4, lora: {rank: 4}, lengths: {mean: 60}}
faults: [{kind: memory_leak, step: 1, bytes: 1 GiB}]
