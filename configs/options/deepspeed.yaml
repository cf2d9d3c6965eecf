# The settings of a DeepSpeed config. They follow DeepSpeed 0.20.4's runtime/constants.py and its config classes, with
# the sections that older versions had.
#
# docs/internals/options.md describes the sections and the columns.

config:
  keys:
    - {key: train.global_batch, names: train_batch_size, write: by_hand}
    - {key: plan.micro_batch, names: train_micro_batch_size_per_gpu, write: by_hand, trainer_checks: true}
    - {key: plan.tp, names: tensor_parallel.autotp_size, off: 0, write: by_hand}
    - {key: plan.cp, names: sequence_parallel_size, off: 1, write: by_hand}
    - {key: plan.zero, names: zero_optimization.stage}
    - {key: plan.overlap_dp, names: zero_optimization.overlap_comm}
    - {key: plan.bucket_elements, names: zero_optimization.reduce_bucket_size}
    - {key: precision.grad_dtype, names: data_types.grad_accum_dtype}
    - {key: precision.loss_scale.window, names: fp16.loss_scale_window}
    - {key: precision.loss_scale.hysteresis, names: fp16.hysteresis}
    - {key: precision.loss_scale.consecutive_hysteresis, names: fp16.consecutive_hysteresis, write: by_hand}
    - {key: precision.loss_scale.min, names: fp16.min_loss_scale, write: by_hand}
    - {key: train.clip, names: gradient_clipping, write: unless_trainers, trainer_checks: true}
    - {key: train.lr, names: optimizer.params.lr, write: with_optimizer, trainer_checks: true}
    - {key: train.lr, names: scheduler.params.warmup_max_lr, write: if_present, trainer_checks: true}
    - {key: train.betas, names: optimizer.params.betas, write: with_optimizer, trainer_checks: true}
    - {key: train.eps, names: optimizer.params.eps, write: with_optimizer, trainer_checks: true}
    - {key: train.weight_decay, names: optimizer.params.weight_decay, write: with_optimizer, trainer_checks: true}
    - {key: train.warmup_steps, names: scheduler.params.warmup_num_steps, write: by_hand}
    - {key: train.steps, names: scheduler.params.total_num_steps, write: if_present}
  harmless:
    free, or within the profile's figures: >-
      _* comment* remark* note* description steps_per_print wall_clock_breakdown dump_state memory_breakdown log
      log_level timers tensorboard wandb csv_monitor comet monitor_config comms_config comms_logger flops_profiler checkpoint
      datastates nebula aio dataloader_drop_last vocabulary_size disable_python_gc managed_gradient_accumulation
      zero_allow_untested_optimizer zero_force_ds_cpu_optimizer prescale_gradients gradient_predivide_factor
      gradient_allreduce_op auto_cast check_grad_overflow check_overflow immediate_grad_update keep_in_fp32_modules
      buffer_dtype round_robin_gradients *gather_16bit_weights_on_model_save *gather_fp16_weights_on_model_save
      ignore_unused_parameters load_from_fp32_weights elastic_checkpoint pipeline_loading_checkpoint
      override_module_apply compute_grad_norm log_trace_cache_warnings enable_sanity_checks parameter_alignment
      *model_persistence_threshold pin_memory cpu_offload_use_pin_memory nvme_path buffer_count buffer_size max_in_cpu
      pipeline_read pipeline_write fast_init cpuadam_cores_perc legacy_fusion tp_grain_size preset_model
      keep_module_on_host vocab_parallel_ce_backend profile number_checkpoints synchronize_checkpoint_boundary
      contiguous_memory_optimization
  left_out:
    - options: zero_quantized_weights zero_quantized_gradients
      difference: faster
      does: sends its tensors in 8 or 4 bits
    - options: tp_overlap_comm super_offload zenflow reflow
      difference: faster
      does: overlaps more of the step
    - options: >-
        allgather_partitions=true reduce_scatter=true contiguous_gradients=true use_multi_rank_bucket_allreduce=true
        disable_allgather *use_all_reduce_for_fetch_params *allgather_sequential mics_hierarchical_params_gather
        *communication_data_type sparse_gradients use_data_before_expert_parallelism
      difference: other_time
      does: communicates in another way
    - options: adam_w_mode=true bias_correction=true
      difference: other_values
      does: changes Adam's update
    - options: ratio=1 retain_gpu_grad_partition_until_step
      difference: more_memory
      does: keeps a part of the offloaded state on the card
    - options: leaf_module *module_granularity_threshold
      difference: more_memory
      does: gathers several modules at once
    - options: memory_efficient_linear=true amsgrad
      difference: more_memory
      does: keeps more tensors
    - options: >-
        *_master_weights_and_grads bf16_optimizer_states fp32_optimizer_states=true
      difference: less_memory
      does: keeps the optimizer's state in 16 bits
    - options: partition_activations cpu_checkpointing
      difference: less_memory
      does: shards or offloads the activations that recompute keeps
    - options: vocab_parallel_lm_head vocab_parallel_embedding
      difference: less_memory
      does: splits the vocabulary
    - options: compile
      difference: less_memory
      does: compiles the model
    - options: zero_quantized_nontrainable_weights weight_quantization quantize_training compression_training
      difference: other_job
      does: quantises the weights
    - options: amp torch_autocast param_dtype
      difference: other_job
      does: mixes precisions in another way
    - options: pipeline expert_parallel partition_config
      difference: other_job
      does: lays the model out in another way
    - options: >-
        hybrid_engine autotuning elasticity data_efficiency curriculum_learning progressive_layer_drop sparse_attention
        eigenvalue
      difference: other_job
      does: changes what a step does

# DeepSpeed takes a null as left out for these. For the other settings that are read, it stops.
nullable: >-
  train_batch_size train_micro_batch_size_per_gpu gradient_accumulation_steps bf16 overlap_comm offload_optimizer
  offload_param cpu_offload cpu_offload_param cpu_offload_params grad_accum_dtype type params warmup_max_lr shardlab

# The names that the refusal of a misspelt setting may suggest.
suggested: >-
  zero_optimization stage overlap_comm reduce_bucket_size offload_optimizer offload_param gradient_accumulation_steps
  gradient_clipping

# A document with one of these keys is a DeepSpeed config.
marks: >-
  zero_optimization train_batch_size train_micro_batch_size_per_gpu gradient_accumulation_steps fp16 bf16
