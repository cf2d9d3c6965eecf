#!/bin/bash
# For MindSpeed-LLM. Run it on each node, with the data and tokenizer options as its arguments.
export CUDA_DEVICE_MAX_CONNECTIONS=1

NPUS_PER_NODE=8
NNODES=2

torchrun --nproc_per_node "$NPUS_PER_NODE" --nnodes "$NNODES" --node_rank "${NODE_RANK:-0}" \
  --master_addr "${MASTER_ADDR:-localhost}" --master_port "${MASTER_PORT:-6000}" pretrain_gpt.py \
  --swiglu \
  --normalization RMSNorm \
  --position-embedding-type rope \
  --hidden-size 4096 \
  --num-attention-heads 32 \
  --kv-channels 128 \
  --group-query-attention \
  --num-query-groups 8 \
  --ffn-hidden-size 14336 \
  --vocab-size 128256 \
  --make-vocab-size-divisible-by 1 \
  --padded-vocab-size 128256 \
  --untie-embeddings-and-output-weights \
  --disable-bias-linear \
  --norm-epsilon 1e-05 \
  --init-method-std 0.02 \
  --rotary-base 500000 \
  --rope-scaling-factor 8 \
  --rope-scaling-type llama3 \
  --low-freq-factor 1 \
  --high-freq-factor 4 \
  --original-max-position-embeddings 8192 \
  --seq-length 4096 \
  --max-position-embeddings 4096 \
  --tensor-model-parallel-size 2 \
  --pipeline-model-parallel-size 2 \
  --num-layers 32 \
  --num-layers-per-virtual-pipeline-stage 8 \
  --context-parallel-size 2 \
  --context-parallel-algo megatron_cp_algo \
  --use-cp-send-recv-overlap \
  --overlap-grad-reduce \
  --ddp-bucket-size 40000000 \
  --use-flash-attn \
  --use-fused-rmsnorm \
  --use-fused-swiglu \
  --use-fused-rotary-pos-emb \
  --no-gradient-accumulation-fusion \
  --micro-batch-size 1 \
  --global-batch-size 128 \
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
  --use-mcore-models \
  --transformer-impl local \
  --ckpt-format torch \
  --no-masked-softmax-fusion \
  "$@"
