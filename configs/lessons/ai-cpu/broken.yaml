# An op falls back to the AI CPU: broken
model: llama-2-7b
plan: {framework: deepspeed, zero: 3}
train: {steps: 3}
pitfalls: [{kind: ai_cpu_fallback, op: rope}]
