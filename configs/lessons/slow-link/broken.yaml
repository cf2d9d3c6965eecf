# Per-layer traffic on a slow link: broken
model: llama-2-7b
cluster: {cards: 16, network_per_node: 100 Gb/s}
plan: {framework: mindspeed, tp: 8, sp: true, overlap_tp: true, pp: 2, order: [pp, tp]}
train: {steps: 3}
