# Saturation hides overflows on Ascend: broken
model: {arch: llama, layers: 2, hidden: 64, ffn: 192, heads: 4, vocab: 64}
cluster: {cards: 4, card: ascend-910a}
plan: {framework: mindspeed, micro_batch: 4}
precision: {grad_dtype: fp16, loss_scale: {initial: 16777216}}
train: {steps: 60, seq: 32, global_batch: 16, lr: 3e-3}
pitfalls: [overflow_flag_unread]
