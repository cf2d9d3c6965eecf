# tp 2 on an HCCS mesh: broken
model: llama-2-7b
plan: {framework: mindspeed, tp: 2, zero: 1}
train: {steps: 3}
