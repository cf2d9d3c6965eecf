#!/bin/bash
# For MindSpeed-LLM. Run it on each node, with the data and tokenizer options as its arguments.
export CUDA_DEVICE_MAX_CONNECTIONS=1

NPUS_PER_NODE=8
NNODES=3

torchrun --nproc_per_node "$NPUS_PER_NODE" --nnodes "$NNODES" --node_rank "${NODE_RANK:-0}" \
  --master_addr "${MASTER_ADDR:-localhost}" --master_port "${MASTER_PORT:-6000}" pretrain_gpt.py \
  --swiglu \
  --normalization RMSNorm \
  --position-embedding-type rope \
  --hidden-size 2048 \
  --num-attention-heads 16 \
  --ffn-hidden-size 10944 \
  --moe-ffn-hidden-size 1408 \
  --num-experts 64 \
  --moe-router-topk 6 \
  --moe-shared-expert-intermediate-size 2816 \
  --moe-router-pre-softmax \
  --vocab-size 102400 \
  --make-vocab-size-divisible-by 1 \
  --padded-vocab-size 102400 \
  --untie-embeddings-and-output-weights \
  --disable-bias-linear \
  --spec mindspeed_llm.tasks.models.spec.deepseek_spec layer_spec \
  --qk-layernorm \
  --multi-latent-attention \
  --kv-lora-rank 512 \
  --qk-head-dim 128 \
  --qk-pos-emb-head-dim 64 \
  --v-head-dim 128 \
  --norm-epsilon 1e-06 \
  --init-method-std 0.02 \
  --rotary-base 10000 \
  --rope-scaling-type yarn \
  --rope-scaling-original-max-position-embeddings 4096 \
  --rope-scaling-factor 40 \
  --beta-fast 32 \
  --beta-slow 1 \
  --rope-scaling-mscale 0.707 \
  --rope-scaling-mscale-all-dim 0.707 \
  --seq-length 4096 \
  --max-position-embeddings 4096 \
  --tensor-model-parallel-size 1 \
  --pipeline-model-parallel-size 3 \
  --num-layers 27 \
  --first-k-dense-replace 1 \
  --moe-layer-freq 1 \
  --expert-model-parallel-size 8 \
  --moe-token-dispatcher-type alltoall_seq \
  --mla-fa-without-pad \
  --moe-grouped-gemm \
  --overlap-grad-reduce \
  --ddp-bucket-size 40000000 \
  --recompute-granularity full \
  --recompute-method uniform \
  --recompute-num-layers 1 \
  --use-flash-attn \
  --use-fused-rmsnorm \
  --use-fused-swiglu \
  --use-fused-rotary-pos-emb \
  --no-gradient-accumulation-fusion \
  --micro-batch-size 1 \
  --global-batch-size 192 \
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
