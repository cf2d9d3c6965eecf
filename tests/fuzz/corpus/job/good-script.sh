#!/bin/bash
N=${N:-2}
L=$((N * 2 + (1 << 2) % 3))
if [ "$N" -gt 1 ]; then TP=2; else TP=1; fi
ARGS=(--num-layers "$L" --hidden-size 64 --num-attention-heads 4)
torchrun --nproc_per_node 8 pretrain_gpt.py "${ARGS[@]}" --seq-length 32 --max-position-embeddings 32 \
  --micro-batch-size 1 --tensor-model-parallel-size $TP --bf16
