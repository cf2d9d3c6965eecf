# The options of a Trainer job. They follow the argument classes of transformers 5.27, TRL 1.21, LLaMA-Factory 0.9.5
# and ms-swift 4.6, the scripts of transformers' examples and of InternVL, and accelerate 1.16.
#
# docs/internals/options.md describes the sections and the columns.

job:
  keys:
    - key: plan.micro_batch
      names: per_device_train_batch_size batch_size
      default: {llamafactory: 8, swift: 1, trl: 8, trainer: 8}
    - {key: plan.recompute_vision, names: vit_gradient_checkpointing, write: by_hand}
    - {key: train.seq, names: cutoff_len, default: 2048, tools: llamafactory}
    - key: train.seq
      names: cutoff_len packing_length max_length max_seq_length model_max_length block_size
      default: {trl: 1024}
      tools: swift trl trainer
    - {key: train.lr, names: learning_rate, default: {llamafactory: 5e-5, swift: 1e-4, trl: 2e-5, trainer: 5e-5}}
    - {key: train.eps, names: adam_epsilon, default: 1e-8}
    - {key: train.weight_decay, names: weight_decay, default: {llamafactory: 0, swift: 0.1, trl: 0, trainer: 0}}
    - {key: train.clip, names: max_grad_norm, default: 1}
    - {key: train.steps, names: max_steps, off: -1, write: if_given}
    - {key: train.seed, names: seed, write: if_given}
    - {key: train.lora.rank, names: lora_rank lora_r use_llm_lora, default: {trl: 16}}
    - {key: train.lora.alpha, names: lora_alpha, default: {swift: 32, trl: 32}, write: by_hand}
    # TRL leaves the targets to peft.
    - key: train.lora.targets
      names: lora_target target_modules lora_target_modules
      default: {trl: "q,v"}
      write: by_hand
    - {key: train.lora.also_train, names: additional_target modules_to_save lora_modules_to_save, write: by_hand}
  harmless:
    logs, checkpoints, evaluation and data: >-
      output_dir overwrite_output_dir overwrite_cache cache_dir do_train do_eval do_predict num_train_epochs max_epochs
      logging_* log_level* log_on_each_node report_to run_name project trackio_* swanlab_* use_swanlab wandb_* plot_loss
      disable_tqdm debug skip_memory_metrics include_* print_param_status profiler_* save_* safe_serialization
      max_shard_size add_version create_checkpoint_symlink enable_jit_checkpoint use_flash_ckpt resume_* load_args
      load_data_args load_best_model_at_end restore_callback_states_from_checkpoint ignore_data_skip push_to_hub hub_*
      *_hub_token token use_auth_token use_hf trust_remote_code model_revision local_repo_path check_model model_type
      model_name model_author custom_register_path ignore_args_error config local_rank master_addr master_port ray_*
      ddp_timeout ddp_backend ddp_find_unused_parameters ddp_broadcast_buffers ddp_static_graph ignore_bias_buffers
      average_tokens_across_devices accelerator_config eval_* evaluation_strategy extra_eval_args val_* *_full_eval
      per_device_eval_batch_size batch_eval_metrics prediction_loss_only metric_for_best_model greater_is_better
      early_stop* compute_accuracy acc_strategy predict_with_generate generation_* ds3_gather_for_generation
      max_new_tokens temperature top_k top_p num_beams do_sample *_penalty stop_words skip_special_tokens use_cache
      use_kv_cache infer_* offload_folder adapter_folder dataset dataset_* datasets cached_*dataset custom_dataset_info
      split_dataset_ratio data_seed data_shared_file_system media_dir tokenized_path train_file validation_*
      keep_linebreaks max_samples max_train_samples max_eval_samples streaming buffer_size mix_strategy interleave_prob*
      stopping_strategy download_mode load_from_cache_file *shuffl* columns disable_auto_column_mapping strict
      remove_unused_columns label_names length_column_name dataloader_* preprocessing_* packing_num_proc
      packing_strategy lazy_tokenize truncation_* template* *_template chat_template_path system default_system
      tool_format response_prefix *_thinking add_non_thinking_prefix disable_ignore_empty_think norm_bbox mask_history
      loss_scale is_binary_loss_scale completion_only_loss assistant_only_loss ignore_pad_token_for_loss padding_side
      eos_token pad_token tokenizer_name* use_fast_tokenizer split_special_tokens init_special_tokens max_model_len
      audio_sampling_rate use_audio_in_video use_reentrant_gc conv_style meta_path dynamic_image_size use_thumbnail
      pad2square ps_version normalize_type down_sample_ratio vision_select_layer
    tuning of what another option switches on: >-
      lora_r lora_rank lora_alpha lora_dropout lora_target lora_target_modules lora_modules_to_save lora_task_type
      target_modules modules_to_save additional_target use_llm_lora use_swift_lora create_new_adapter freeze_*_layers
      freeze_extra_modules lora_ga_* loraplus_lr_embedding pissa_* oft_* module_dropout boft_* vera_* fourier_*
      adalora_* adapter_act adapter_length llamapro_* reft_* galore_* apollo_* badam_* lisa_step_interval
      optim_target_modules *ft_alpha pref_* dpo_* kto_* simpo_* ppo_* ld_alpha ref_model* reward_model* quantization_*
      beta cpo_alpha disable_dropout max_prompt_length max_completion_length generate_during_eval
      quant_method double_quantization hqq_axis bnb_* use_bnb_nested_quant fp8_* kt_* hyper_parallel_args export_*
      vllm_* sglang_* num_labels problem_type fsdp_config zero_hpz_partition_size deepspeed_autotp_size
      fsdp_transformer_layer_cls_to_wrap use_mca use_megatron_bridge *_loss_weight
      default_optim center_rewards_coefficient discopop_tau f_alpha_divergence_coef label_smoothing loss_weights
      precompute_ref_* use_weighting rpo_alpha mrl_dims adapter_name_or_path
    generation, and the objectives that generate: >-
      test_split_size *logprobs stream structured_outputs_regex advantage_estimator async_generate cosine_m??_len*
      completion_length_limit_scope delta dynamic_sample epsilon* fipo_* gkd_logits_topk *gym_env importance_sampling_level
      lmbda max_resample_times max_turns move_model_batches multi_turn_scheduler num_generations* num_iterations
      off_policy_sequence_mask_delta offload_bridge offload_model offload_optimizer overlong_filter real_tau
      repetition_n_grams reward_funcs reward_weights rollout_* router_replay_mode scale_rewards seq_kd sleep_level
      soft_*_length steps_per_generation tau_* top_entropy_quantile use_vllm
    InternVL's sampling and packing: >-
      use_data_resampling max_buffer_size log_freq strict_mode replacement allow_overflow split_annotations
      loss_reduction_all_gather min_dynamic_patch
  left_out:
    - options: use_galore use_apollo use_adam_mini optimizer=default
      difference: less_memory
      does: trains with an optimizer that keeps less state than AdamW
    - options: use_badam lisa_activated_layers
      difference: less_memory
      does: trains only some layers at a time
    - options: freeze_trainable_modules=all freeze_parameters freeze_parameters_ratio freeze_parameters_regex
      difference: less_memory
      does: freezes parameters that train here
    - options: use_unsloth tuner_backend=peft
      difference: less_memory
      does: trains with Unsloth's kernels
    - options: use_unsloth_gc activation_offloading
      difference: less_memory
      does: keeps activations on the host
    - options: torch_compile torch_compile_backend torch_compile_mode
      difference: less_memory
      does: compiles the model
    - options: use_kernels
      difference: less_memory
      does: replaces norms and activations with fused kernels
    - options: auto_find_batch_size
      difference: less_memory
      does: shrinks the micro-batch until it fits
    - options: use_dora
      difference: more_memory
      does: works out the norm of each adapted weight in every pass
    - options: upcast_layernorm upcast_lmhead_output
      difference: more_memory
      does: keeps more tensors in fp32
    - options: label_smoothing_factor use_eaft_loss
      difference: more_memory
      does: makes more passes over the logits, for another loss
    - options: liger_kernel_config
      difference: more_memory
      does: may turn some of Liger's kernels off
    - options: trainable_parameters trainable_parameters_regex use_backbone_lora unfreeze_vit_layers unfreeze_lm_head
      difference: more_memory
      does: trains parameters that are frozen here
    - options: target_regex target_parameters lora_target_parameters
      difference: other_job
      does: chooses the adapters by another rule
    - options: use_llama_pro mixture_of_depths shift_attn
      difference: other_job
      does: changes the model's layers
    - options: use_asft_loss *teacher* loss_type=nll
      difference: other_job
      does: trains on another loss
    - options: use_hyper_parallel hyper_parallel_cp_size=1 parallelism_config
      difference: other_job
      does: lays the cards out its own way
    - options: use_kt
      difference: other_job
      does: keeps the experts on the host, with KTransformers
    - options: use_ray device_groups
      difference: other_job
      does: shares the cards out through Ray
    - options: use_cpu no_cuda
      difference: other_job
      does: trains on the host
    - options: device_map max_memory
      difference: other_job
      does: places the model's layers on several cards
    - options: accelerate_config
      difference: other_job
      does: names a config of accelerate that is not on this machine
    - options: model_kwargs model_init_kwargs config_overrides
      difference: other_job
      does: changes how the model is built
    - options: external_plugins callbacks
      difference: other_job
      does: runs code that may change the training
    - options: tf32
      difference: faster
      does: runs fp32 products in TF32
    - options: group_by_length sortish_sampler train_sampling_strategy=random
      difference: faster
      does: batches samples of like length
    - options: torch_empty_cache_steps full_determinism enable_torch_profiler profile_modules
      difference: slower
      does: adds work to the step
    - options: ddp_bucket_cap_mb use_custom_flash_attn enable_npu_model_patch=true
      difference: other_time
      does: chooses other kernels or buckets
    - options: >-
        *_pixels max_dynamic_patch crop_to_patches image_do_pan_and_scan video_* max_num_frame
        min_num_frame num_images_expected
      difference: other_time
      does: sizes a sample's images, for which train.tiles stands here
    - options: sync_ref_model f_divergence_type=reverse_kl
      difference: other_values
      does: changes the reference, or the distance from it
    - options: use_rslora loraplus_lr_ratio lorap_lr_ratio pissa_init init_weights=true lora_bias lora_dtype
      difference: other_values
      does: starts, scales or updates the adapters otherwise
    - options: vit_lr aligner_lr lr_scheduler_kwargs optim_args
      difference: other_values
      does: tunes the optimizer or its schedule
    - options: loss_reduction=token use_dft_loss enable_dft_loss enable_channel_loss
      difference: other_values
      does: weighs or groups the tokens' losses
    - options: neftune_noise_alpha drop_path_rate
      difference: other_values
      does: adds noise
    - options: >-
        *_aux_loss_coef
      difference: other_values
      does: adds the router's balance loss
    - options: rope_scaling
      difference: other_values
      does: stretches the rotary positions
    - options: train_from_scratch init_strategy
      difference: other_values
      does: starts from other weights
    - options: resize_vocab add_tokens add_special_tokens new_special_tokens new_special_tokens_config
      difference: other_values
      does: adds a few tokens to the vocabulary

# A program of the user's own has options that no list can hold. These name its data and logs, unless they are also
# among not_data.
own_data: >-
  data_path *_data_path *_data *_dataset *_dir *_folder *_file *_files *_workers lazy_*
not_data: >-
  *model* *config* *tower* *vision* *lora* *adapter* *offload* *pack*

accelerate:
  harmless:
    addresses, restarts and logs: >-
      debug downcast_bf16 machine_rank main_process_* main_training_function rdzv_* same_network tpu_*
      enable_cpu_affinity num_cpu_threads_per_process gpu_ids multi_gpu max_restarts monitor_interval quiet module
      no_python tee role log_dir config_file num_machines deepspeed_multinode_launcher deepspeed_hostfile
      deepspeed_*clusion_filter zero3_init_flag zero3_save_16bit_model dynamo_mode dynamo_use_*
      parallelism_config_cp_comm_strategy gradient_accumulation_steps gradient_clipping offload_*_nvme_path
  left_out:
    - options: dynamo_backend
      difference: less_memory
      does: compiles the model
    - options: use_cpu cpu
      difference: other_job
      does: trains on the host
    - options: use_megatron_lm megatron_lm_*
      difference: other_job
      does: trains with Megatron-LM
    - options: fp8_* backend
      difference: other_values
      does: tunes fp8's recipe
    - options: parallelism_config_*_size=1
      difference: other_job
      does: lays the cards out in accelerate's own mesh
    - options: deepspeed_config_file
      difference: other_job
      does: names a DeepSpeed config, which must be passed after the job

fsdp:  # without the prefix fsdp_
  harmless:
    wrapping, saving and prefetch: >-
      _* transformer_layer_cls_to_wrap transformer_cls_names_to_wrap state_dict_type sync_module_states
      use_orig_params backward_prefetch* forward_prefetch xla_*
  left_out:
    - options: auto_wrap_policy=transformer_based_wrap min_num_params ignored_modules
      difference: more_memory
      does: gathers other units than a layer
    - options: limit_all_gathers=true
      difference: more_memory
      does: lets gathers run far ahead
    - options: activation_cpu_offload
      difference: less_memory
      does: keeps activations on the host
    - options: xla
      difference: other_job
      does: trains under XLA

# Megatron-SWIFT and LLaMA-Factory's Megatron back ends pass an option on to Megatron, unless it is here or under `job`.
# They follow swift/megatron/arguments/ and hparams/megatron_bridge_args.py.
on_megatron:
  harmless:
    checkpoints, data and logs: >-
      mcore_* merge_lora perform_initialization train_dataloader_shuffle data_sharding manual_gc* tensorboard_* dist_ckpt_*
      skip_megatron_init nccl_comm_warmup bridge_backend use_chat_template ref_adapters megatron_pretrained_checkpoint
      export_hf_on_finish
    kernels that the profile's speeds stand for: >-
      attn_impl experts_impl vit_attn_impl vit_gradient_checkpointing_kwargs batch_p2p_comm linear_decoupled_in_proj cp_partition_mode
      apply_dsa_kernel_fusion use_fused_mhc
    details of another option: mhc_* csa_* dsa_* mrl_dims calculate_kl calculate_KL *desirable_weight
  left_out:
    - {options: megatron_extra_kwargs extra_config, difference: other_job, does: passes Megatron more settings than are read}
    - options: >-
        quant_bits quantization_bit deepspeed fsdp *gradient_checkpointing flash_attn=auto *_liger_kernel pure_bf16 optim
      difference: other_job
      does: is a setting of the Trainer's back end, and this job runs on Megatron
    - {options: language_model_only, difference: less_memory, does: leaves the vision tower out}
    - {options: reference_free, difference: less_memory, does: trains without the reference model}
    - {options: mtp_shared_weights, difference: less_memory, does: shares one layer among the further predictions}
    - {options: sequence_packing_scheduler mlp_padding_free, difference: faster, does: evens out or drops the padding}
    - {options: mtp_decoder_input_detach, difference: other_values, does: stops the further predictions' gradients}

# What each passes where the job is silent and Megatron's own default is another.
swift_defaults: >-
  micro_batch_size=1 global_batch_size=16 recompute_granularity=selective cross_entropy_loss_fusion=true
  use_distributed_optimizer=true data_parallel_sharding_strategy=optim_grads_params expert_tensor_parallel_size=1
  moe_token_dispatcher_type=alltoall moe_grouped_gemm=true lr_decay_style=cosine weight_decay=0.1 adam_beta2=0.95
  seed=42 fp8_amax_history_len=1024 fp8_amax_compute_algo=max
bridge_defaults: >-
  use_distributed_optimizer=true overlap_grad_reduce=true overlap_param_gather=true moe_grouped_gemm=true
  moe_token_dispatcher_type=alltoall
mcore_adapter_defaults: >-
  use_distributed_optimizer=false

# Any of these puts a job of LLaMA-Factory on Megatron.
megatron_marks: >-
  use_mca use_megatron_bridge *_model_parallel_size context_parallel_size recompute_granularity
  use_distributed_optimizer

# LLaMA-Factory v1, from llamafactory/v1/config/ and its plugins: the option under `job` for each of its own that
# has another name, all that it takes, the defaults that differ, and the rest.
v1_names: >-
  micro_batch_size=per_device_train_batch_size cp_size=sequence_parallel_size dist_config.config_file=deepspeed
  peft_config.name=finetuning_type peft_config.r=lora_rank peft_config.lora_alpha=lora_alpha
  peft_config.lora_dropout=lora_dropout peft_config.target_modules=lora_target peft_config.use_dora=use_dora
  peft_config.use_rslora=use_rslora peft_config.modules_to_save=additional_target
  peft_config.adapter_name_or_path=adapter_name_or_path peft_config.freeze_trainable_layers=freeze_trainable_layers
  peft_config.freeze_trainable_modules=freeze_trainable_modules peft_config.freeze_extra_modules=freeze_extra_modules
  quant_config.name=quantization_method quant_config.quantization_bit=quantization_bit
  quant_config.quantization_type=quantization_type quant_config.double_quantization=double_quantization
  optim_config.wd=weight_decay lr_scheduler_config.name=lr_scheduler_type
v1_options: >-
  model model_class trust_remote_code flash_attn custom_chat_template *_config *_config.* *_dataset output_dir
  global_batch_size cutoff_len learning_rate num_train_epochs max_steps max_grad_norm bf16 batching_* dp_size cp_mode
  mp_*_size dist_timeout seed full_determinism resume_from_checkpoint save_* logging_steps pref_* simpo_gamma
  dpo_label_smoothing ld_alpha sample_backend max_new_tokens enable_activation_checkpointing micro_batch_size cp_size
v1_defaults: >-
  per_device_train_batch_size=1 learning_rate=1e-4 weight_decay=0.01 lr_scheduler_type=constant optim=adamw_torch
  bf16=true finetuning_type=full lora_alpha=16 lora_dropout=0.05 freeze_vision_tower=false
  freeze_multi_modal_projector=false seed=42
v1:
  harmless:
    data, checkpoints and sampling: >-
      train_dataset custom_chat_template batching_workers sample_backend dist_timeout dist_config.dcp_path
      peft_config.export_* peft_config.infer_dtype
    details of another option: >-
      *_config cp_mode dist_config.pin_memory dist_config.*_modules dist_config.ep_dispatcher
      dist_config.fsdp_implementation dist_config.reshard_after_forward dist_config.offload_params kernel_config.*
      optim_config.* quant_config.compute_dtype peft_config.cast_trainable_params_to_fp32 lr_scheduler_config.*
  left_out:
    - {options: model_class=llm|cls, difference: other_job, does: trains a model that is no language model}

# A document with one of these keys, or with both `model` and `dataset`, is a Trainer job.
marks: >-
  model_name_or_path finetuning_type train_type tuner_type per_device_train_batch_size

# The options that emit takes out of a LLaMA-Factory file whose job no longer has adapters.
lora_only: >-
  lora_rank lora_alpha lora_target additional_target lora_dropout adapter_name_or_path create_new_adapter use_dora
  use_rslora loraplus_lr_ratio loraplus_lr_embedding pissa_init pissa_iter pissa_convert quantization_bit
