# Out of memory at the first optimizer step: fixed
model: llama-2-7b
cluster: {hbm: 29.5 GiB}
plan: {framework: deepspeed, zero: 3, recompute: full}
profile: {memory: {optimizer_temporaries: 2}}  # as in the AdamW of PyTorch 2.0
precision: {dtype: fp16, loss_scale: {rule: deepspeed, initial: 16777216, hysteresis: 1}}
train: {steps: 10, seq: 2048, global_batch: 8}
