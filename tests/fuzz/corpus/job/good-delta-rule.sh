#!/bin/bash
# For Megatron-LM. Run it on each node, with the data and tokenizer options as its arguments.
# shardlab: model.delta_net.fused: true
export CUDA_DEVICE_MAX_CONNECTIONS=1

GPUS_PER_NODE=8
NNODES=8

torchrun --nproc_per_node "$GPUS_PER_NODE" --nnodes "$NNODES" --node_rank "${NODE_RANK:-0}" \
  --master_addr "${MASTER_ADDR:-localhost}" --master_port "${MASTER_PORT:-6000}" pretrain_gpt.py \
  --swiglu \
  --normalization RMSNorm \
  --position-embedding-type rope \
  --hidden-size 2048 \
  --num-attention-heads 16 \
  --kv-channels 256 \
  --group-query-attention \
  --num-query-groups 2 \
  --ffn-hidden-size 512 \
  --num-experts 512 \
  --moe-router-topk 10 \
  --moe-shared-expert-intermediate-size 512 \
  --vocab-size 151936 \
  --make-vocab-size-divisible-by 128 \
  --padded-vocab-size 151936 \
  --untie-embeddings-and-output-weights \
  --disable-bias-linear \
  --qk-layernorm \
  --attention-output-gate \
  --moe-shared-expert-gate \
  --apply-layernorm-1p \
  --norm-epsilon 1e-06 \
  --init-method-std 0.02 \
  --rotary-base 10000000 \
  --rotary-percent 0.25 \
  --seq-length 4096 \
  --max-position-embeddings 4096 \
  --tensor-model-parallel-size 1 \
  --pipeline-model-parallel-size 4 \
  --num-layers 48 \
  --experimental-attention-variant gated_delta_net \
  --linear-attention-freq 4 \
  --linear-num-key-heads 16 \
  --linear-num-value-heads 32 \
  --linear-key-head-dim 128 \
  --linear-value-head-dim 128 \
  --linear-conv-kernel-dim 4 \
  --expert-model-parallel-size 8 \
  --moe-token-dispatcher-type alltoall \
  --moe-grouped-gemm \
  --overlap-grad-reduce \
  --ddp-bucket-size 40000000 \
  --attention-backend auto \
  --micro-batch-size 1 \
  --global-batch-size 512 \
  --bf16 \
  --train-iters 50 \
  --lr 0.0003 \
  --lr-decay-style constant \
  --lr-warmup-iters 0 \
  --adam-beta1 0.9 \
  --adam-beta2 0.95 \
  --adam-eps 1e-08 \
  --weight-decay 0.1 \
  --clip-grad 1 \
  --attention-dropout 0 \
  --hidden-dropout 0 \
  --eval-interval 50 \
  --eval-iters 0 \
  "$@"
