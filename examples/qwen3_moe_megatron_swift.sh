#!/bin/bash
# Full fine-tuning of Qwen3-30B-A3B with Megatron-SWIFT, on one Atlas A3 node.
export PYTORCH_NPU_ALLOC_CONF=expandable_segments:True

NPROC_PER_NODE=16 \
megatron sft \
    --model Qwen/Qwen3-30B-A3B \
    --dataset my_conversations.jsonl \
    --packing true \
    --max_length 4096 \
    --pipeline_model_parallel_size 2 \
    --expert_model_parallel_size 8 \
    --micro_batch_size 1 \
    --global_batch_size 64 \
    --recompute_granularity full \
    --recompute_method uniform \
    --recompute_num_layers 1 \
    --lr 1e-5 \
    --output_dir output/qwen3-moe
