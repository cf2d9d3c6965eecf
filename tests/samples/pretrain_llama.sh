#!/bin/bash
# Llama-2-7B on two nodes, written for these tests.
export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
export HCCL_BUFFSIZE=100

GPUS_PER_NODE=8
NNODES=${NNODES:-2}
TP=2; PP=4
LAYERS=32
STAMP=$(date +%F)

LAUNCH="--nproc_per_node $GPUS_PER_NODE \
  --nnodes $NNODES --node_rank ${NODE_RANK:-0}"

MODEL=(
  --num-layers "$LAYERS" # it's 7B
  --hidden-size 4096 --ffn-hidden-size 11008 --num-attention-heads 32
  --swiglu --normalization RMSNorm --position-embedding-type rope
  --disable-bias-linear --untie-embeddings-and-output-weights
  --tokenizer-type Llama2Tokenizer
)
PLAN="--tensor-model-parallel-size ${TP} --pipeline-model-parallel-size=$PP"
if [ "$TP" -gt 1 ]; then PLAN+=" --sequence-parallel"; fi

# shellcheck disable=SC2086
torchrun $LAUNCH pretrain_gpt.py "${MODEL[@]}" $PLAN \
  --num-layers-per-virtual-pipeline-stage $((LAYERS / PP / 2)) \
  --use-distributed-optimizer --use-flash-attn --bf16 --rotary-interleaved \
  --attention-dropout 0.0 --hidden-dropout 0.0 \
  --seq-length 4096 --micro-batch-size 1 --global-batch-size $((16 * NNODES * GPUS_PER_NODE)) \
  --lr 3e-4 --save "out/$STAMP" 2>&1 | tee "train-$STAMP.log"
