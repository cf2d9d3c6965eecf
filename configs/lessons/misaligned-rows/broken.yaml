# Misaligned rows: broken
model: {layers: 24, hidden: 2048, heads: 16, ffn: 5461}
plan: {framework: mindspeed}
train: {steps: 3}
