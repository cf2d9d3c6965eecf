#!/bin/bash
# Llama-2-13B under Megatron-LM, on four nodes of eight A100s. docs/tasks/migrating.md moves this job to Ascend.
export CUDA_DEVICE_MAX_CONNECTIONS=1

GPUS_PER_NODE=8
NNODES=${NNODES:-4}
TP=2
PP=2
SEQ=4096
WORK=${WORK:-/data/llama2-13b}

MODEL_ARGS=(
  --num-layers 40
  --hidden-size 5120
  --ffn-hidden-size 13824
  --num-attention-heads 40
  --seq-length "$SEQ"
  --max-position-embeddings "$SEQ"
  --position-embedding-type rope
  --normalization RMSNorm
  --swiglu
  --disable-bias-linear
  --untie-embeddings-and-output-weights
  --attention-dropout 0.0
  --hidden-dropout 0.0
  --vocab-size 32000
)

PARALLEL_ARGS=(
  --tensor-model-parallel-size "$TP"
  --pipeline-model-parallel-size "$PP"
  --sequence-parallel
  --use-distributed-optimizer
  --overlap-grad-reduce
  --overlap-param-gather
)

TRAINING_ARGS=(
  --micro-batch-size 1
  --global-batch-size $((NNODES * 64))
  --train-iters 100000
  --eval-interval 2000
  --lr 3e-4
  --lr-decay-style cosine
  --lr-warmup-iters 2000
  --adam-beta2 0.95
  --weight-decay 0.1
  --bf16
  --use-flash-attn
)

torchrun --nproc_per_node "$GPUS_PER_NODE" --nnodes "$NNODES" \
  --node_rank "${NODE_RANK:-0}" --master_addr "${MASTER_ADDR:-localhost}" --master_port 6000 \
  pretrain_gpt.py "${MODEL_ARGS[@]}" "${PARALLEL_ARGS[@]}" "${TRAINING_ARGS[@]}" \
  --tokenizer-type Llama2Tokenizer --tokenizer-model "$WORK/tokenizer.model" \
  --data-path "$WORK/corpus_text_document" --split 990,8,2 \
  --save "$WORK/checkpoints" --save-interval 2000
