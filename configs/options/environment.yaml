# The environment variables of a job that no scenario key stands for. One that is not here is the script's own, or a
# library's that does not touch the step.
#
# docs/internals/options.md describes the sections and the columns.

variables:
  harmless:
    addresses, time limits and logs: >-
      *TIMEOUT* *_IFNAME *_IP *_PORT *_PORT_RANGE *_DEBUG* *_FAMILY *_RETRY* *_ERROR_HANDLING *_BLOCKING_WAIT *_LOG_*
      *_WHITELIST_* *_DIAGNOSE_* *_HOME *_PATH NCCL_IB_HCA NCCL_IB_GID_INDEX NCCL_IB_SL NCCL_IB_TC HCCL_RDMA_TC
      HCCL_RDMA_SL HCCL_BUFFSIZE
  left_out:
    - options: USE_MCA USE_MEGATRON_BRIDGE
      difference: other_job
      does: turns on a Megatron back end that only LLaMA-Factory has
    - options: USE_KT
      difference: other_job
      does: keeps the experts on the host, with KTransformers
    - options: ACCELERATE_USE_FSDP ACCELERATE_USE_DEEPSPEED
      difference: other_job
      does: shards the job by accelerate's variables
    - options: PYTORCH_NO_*_MEMORY_CACHING
      difference: other_job
      does: turns the caching allocator off
    - options: CELOSS_PARALLEL_SIZE
      difference: less_memory
      does: takes the loss in pieces
    - options: CUDA_LAUNCH_BLOCKING ASCEND_LAUNCH_BLOCKING
      difference: slower
      does: makes the host wait for each kernel
    - options: HCCL_DETERMINISTIC NCCL_P2P_DISABLE NCCL_IB_DISABLE
      difference: slower
      does: rules out some ways to communicate
    - options: TASK_QUEUE_ENABLE=1
      difference: other_time
      does: changes how the host launches kernels
    - options: MULTI_STREAM_MEMORY_REUSE=1
      difference: other_time
      does: changes when memory that two streams use is freed
    - options: HCCL_* NCCL_*
      difference: other_time
      does: tunes the collectives
    - options: MAX_PIXELS VIDEO_M??_PIXELS *_MAX_TOKEN_NUM FPS_MAX_FRAMES
      difference: other_time
      does: sizes a sample's images, for which train.tiles stands here

allocator:  # the settings inside PYTORCH_*_ALLOC_CONF
  left_out:
    - options: garbage_collection_threshold
      difference: other_time
      does: gives cached blocks back before memory runs out
    - options: backend=native *
      difference: other_job
      does: changes how the allocator takes memory
