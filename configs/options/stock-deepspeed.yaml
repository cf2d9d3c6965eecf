# The DeepSpeed configs that come with ms-swift and LLaMA-Factory, by the names that a job gives them.
#
# Each is `common` with its own zero_optimization. They are whole, since an emitted job may have to hold one, and they
# are text, so that a message names the config and not a line of this file.
common: >-
  train_batch_size: auto, train_micro_batch_size_per_gpu: auto, gradient_accumulation_steps: auto,
  gradient_clipping: auto, zero_allow_untested_optimizer: true, fp16: {enabled: auto, loss_scale: 0,
  loss_scale_window: 1000, initial_scale_power: 16, hysteresis: 2, min_loss_scale: 1}, bf16: {enabled: auto}

swift:
  zero0: >-
    stage: 0, overlap_comm: false, contiguous_gradients: true, allgather_partitions: true, allgather_bucket_size: 2e8,
    reduce_scatter: true, reduce_bucket_size: 2e8
  zero1: >-
    stage: 1, overlap_comm: false, contiguous_gradients: true, allgather_partitions: true, allgather_bucket_size: 2e8,
    reduce_scatter: true, reduce_bucket_size: 2e8
  zero2: >-
    stage: 2, overlap_comm: false, contiguous_gradients: true, allgather_partitions: true, allgather_bucket_size: 2e8,
    reduce_scatter: true, reduce_bucket_size: 2e8
  zero3: >-
    stage: 3, overlap_comm: false, contiguous_gradients: true, sub_group_size: 1e9, reduce_bucket_size: auto,
    stage3_prefetch_bucket_size: auto, stage3_param_persistence_threshold: auto, stage3_max_live_parameters: 1e9,
    stage3_max_reuse_distance: 1e9, stage3_gather_16bit_weights_on_model_save: true
  zero2_offload: >-
    stage: 2, overlap_comm: false, contiguous_gradients: true, offload_optimizer: {device: cpu, pin_memory: true},
    allgather_partitions: true, allgather_bucket_size: 2e8, reduce_scatter: true, reduce_bucket_size: 2e8
  zero3_offload: >-
    stage: 3, overlap_comm: false, contiguous_gradients: true, offload_optimizer: {device: cpu, pin_memory: true},
    offload_param: {device: cpu, pin_memory: true}, sub_group_size: 1e9, reduce_bucket_size: auto,
    stage3_prefetch_bucket_size: auto, stage3_param_persistence_threshold: auto, stage3_max_live_parameters: 1e9,
    stage3_max_reuse_distance: 1e9, stage3_gather_16bit_weights_on_model_save: true

llamafactory:
  ds_z0_config.json: >-
    stage: 0, overlap_comm: false, contiguous_gradients: true, allgather_partitions: true, allgather_bucket_size: 5e8,
    reduce_scatter: true, reduce_bucket_size: 5e8, round_robin_gradients: true
  ds_z2_config.json: >-
    stage: 2, overlap_comm: false, contiguous_gradients: true, allgather_partitions: true, allgather_bucket_size: 5e8,
    reduce_scatter: true, reduce_bucket_size: 5e8, round_robin_gradients: true
  ds_z3_config.json: >-
    stage: 3, overlap_comm: false, contiguous_gradients: true, sub_group_size: 1e9, reduce_bucket_size: auto,
    stage3_prefetch_bucket_size: auto, stage3_param_persistence_threshold: auto, stage3_max_live_parameters: 1e9,
    stage3_max_reuse_distance: 1e9, stage3_gather_16bit_weights_on_model_save: true
  ds_z2_offload_config.json: >-
    stage: 2, overlap_comm: false, contiguous_gradients: true, offload_optimizer: {device: cpu, pin_memory: true},
    allgather_partitions: true, allgather_bucket_size: 5e8, reduce_scatter: true, reduce_bucket_size: 5e8,
    round_robin_gradients: true
  ds_z3_offload_config.json: >-
    stage: 3, overlap_comm: false, contiguous_gradients: true, offload_optimizer: {device: cpu, pin_memory: true},
    offload_param: {device: cpu, pin_memory: true}, sub_group_size: 1e9, reduce_bucket_size: auto,
    stage3_prefetch_bucket_size: auto, stage3_param_persistence_threshold: auto, stage3_max_live_parameters: 1e9,
    stage3_max_reuse_distance: 1e9, stage3_gather_16bit_weights_on_model_save: true
