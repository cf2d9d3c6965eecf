# tp 2 on an HCCS mesh: fixed
model: llama-2-7b
plan: {framework: mindspeed, tp: 1, pp: 2, zero: 1}
train: {steps: 3}
