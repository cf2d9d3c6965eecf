# Misaligned rows: fixed
model: {layers: 24, hidden: 2048, heads: 16, ffn: 5632}
plan: {framework: mindspeed}
train: {steps: 3}
