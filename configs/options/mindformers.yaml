# The settings of MindFormers 1.6, from tools/register/template.py, run_mindformer.py and its model configs.
#
# docs/internals/options.md describes the sections and the columns.

job:
  keys:
    - {key: plan.tp, names: parallel_config.model_parallel, default: 1}
    - {key: plan.pp, names: parallel_config.pipeline_stage, default: 1}
    - {key: plan.cp, names: parallel_config.context_parallel, default: 1}
    - {key: plan.ep, names: parallel_config.expert_parallel, default: 1}
    - {key: plan.flash, names: model.model_config.use_flash_attention, default: false}
    - {key: train.seq, names: model.model_config.seq_length, default: 2048}
    - {key: train.lr, names: lr_schedule.learning_rate optimizer.learning_rate}
    - {key: train.steps, names: lr_schedule.total_steps, off: -1}
    - {key: train.warmup_steps, names: lr_schedule.warmup_steps}
    - {key: train.betas, names: optimizer.betas}
    - {key: train.eps, names: optimizer.eps, default: 1e-8}
    - {key: train.weight_decay, names: optimizer.weight_decay, default: 0}
    - {key: train.seed, names: seed, default: 0}
    - {key: train.attention_dropout, names: model.model_config.attention_dropout model.model_config.attention_dropout_prob}
    - {key: train.hidden_dropout, names: model.model_config.hidden_dropout model.model_config.hidden_dropout_prob}
    - {key: train.embedding_dropout, names: model.model_config.embed_dropout_prob}
    - {key: precision.loss_scale.initial, names: runner_wrapper.scale_sense.loss_scale_value}
    - {key: precision.loss_scale.window, names: runner_wrapper.scale_sense.scale_window}
    - {key: train.lora.rank, names: model.model_config.pet_config.lora_rank, default: 8}
    - {key: train.lora.alpha, names: model.model_config.pet_config.lora_alpha, default: 16}
    - {key: train.lora.dropout, names: model.model_config.pet_config.lora_dropout, default: 0.01}
  modelled: recompute_config.select_recompute
  harmless:
    logs, profiles, checkpoints and launch: >-
      output_dir load_* src_strategy_path_or_dir strategy_load_checkpoint auto_trans_ckpt transform_process_num
      only_save_strategy resume_* ignore_data_skip data_skip_steps remove_redundancy use_parallel use_legacy
      register_path trust_remote_code mode device_id device_target remote_save_url callbacks profile*
      init_start_profile auto_tune autotune_per_step filepath_prefix monitor_config tensorboard
      swap_config.default_prefetch trainer metric processor generation_config generation train_precision_sync
      infer_precision_sync use_graceful_exit check_for_* context.mode context.device_* context.max_call_depth
      context.save_graphs* context.mempool_block_size context.enable_graph_kernel context.graph_kernel_flags
      context.jit_config context.ascend_config context.memory_optimize_level context.affinity_*
      context.runtime_num_threads context.enable_compile_cache context.compile_cache_path parallel.parallel_mode
      parallel.search_mode parallel.strategy_ckpt_* parallel.full_batch parallel.dataset_strategy
      parallel.gradients_mean parallel.loss_repeated_mean parallel.enable_alltoall *parallel_optimizer_threshold
      parallel_config.gradient_aggregation_group parallel_config.optimizer_shard parallel_config.mem_coeff
      runner_config.epochs runner_config.sink_* runner_config.*_step* runner_config.num_classes runner_wrapper.type
      runner_wrapper.scale_sense.* runner_wrapper.local_norm epochs sink_mode num_samples pretrained_model_dir
      mstx exclude_cann_cpu
    data, evaluation and generation: >-
      train_dataset* eval_* do_eval predict_* modal_type adapter_id do_sample model.arch model.model_config.*_token_id
      model.model_config.batch_size model.model_config.do_sample model.model_config.top_?
      model.model_config.temperature model.model_config.repetition_penalty model.model_config.max_decode_length
      model.model_config.max_new_tokens model.model_config.use_past* model.model_config.use_cache
      model.model_config.block_size model.model_config.num_blocks model.model_config.checkpoint_name_or_path
      model.model_config.auto_register model.model_config.architectures model.model_config.is_dynamic
      model.model_config.input_sliced_sig model.model_config.llm_backend model.model_config.chunk_prefill
      model.model_config.return_hidden_states model.model_config.calculate_per_token_loss input_data save_file
      postprocess_use_numpy
    learning rate and first weights: >-
      lr_schedule.* lr_scale* layer_scale layer_decay model.model_config.init_method_std
      model.model_config.initializer_range model.model_config.sigma model.model_config.mean
      model.model_config.embedding_init_type
    kernels and layouts that the profile's speeds stand for: >-
      model.model_config.*_compute_type model.model_config.*_compute_dtype model.model_config.rotary_dtype
      model.model_config.*_concat model.model_config.compute_in_2d model.model_config.rmsnorm_compute_2d
      model.model_config.fused_rms_norm model.model_config.use_*attn_mask_compression
      model.model_config.use_rope_slice model.model_config.use_contiguous_weight_layout
      model.model_config.parallel_optimizer model.model_config.apply_query_key_layer_scaling
      model.model_config.attention_softmax_in_fp32 model.model_config.bias_dropout_fusion
      recompute_config.select_comm_recompute recompute_config.mp_comm_recompute
      recompute_config.recompute_slice_activation moe_config.routing_policy moe_config.router_dense_type
      moe_config.use_fused_ops_* moe_config.enable_sdrop moe_config.ep_extend_tp moe_config.enable_gmm_safe_tokens
    what its models do not read, or details of another setting: >-
      model.model_config.max_position_embedding* model.model_config.pretrain_seqlen model.model_config.rotary_emb_base
      model.model_config.rotary_pct model.model_config.kv_channels model.model_config.emb_dropout_prob
      model.model_config.scaling_factor model.model_config.prefix_projection model.model_config.pet_config.*
      moe_config.comp_comm_parallel_degree moe_config.topk_bias_update_rate moe_config.aux_loss_types
      moe_config.capacity_factor moe_config.num_experts_chosen moe_config.norm_topk_prob moe_config.use_gmm
      moe_config.expert_group_size moe_config.save_token_distribution moe_config.cur_layer moe_config.update_step
      moe_config.hot_expert_num moe_config.cold_token_percent moe_config.moe_module_name moe_config.max_router_load
      moe_config.npu_nums_per_device moe_config.callback_moe_droprate moe_config.dispatch_global_max_bs
      moe_config.use_shared_expert_gating moe_config.first_k_dense_replace moe_config.moe_intermediate_size
      moe_config.expert_model_parallel model.model_config.moe_config model.model_config.parallel_config
  left_out:
    - {options: base_config, difference: other_job, does: takes settings from a file that is not read}
    - options: >-
        model.model_config.hidden_act=swiglu|silu model.model_config.rmsnorm=true
        model.model_config.post_layer_norm=true model.model_config.add_bias_linear
        model.model_config.position_embedding_type=rope model.model_config.untie_embeddings_and_output_weights=true
        model.model_config.pre_seq_len moe_config.shared_expert_num
      difference: other_job
      does: changes the model's layers
    - options: >-
        model.model_config.quant model.model_config.quant_config model.model_config.quantization_*
      difference: other_job
      does: quantises the weights
    - options: model.model_config.pipeline_stage
      difference: other_job
      does: places the model on only some stages
    - {options: parallel_config.seq_split_num=1, difference: less_memory, does: passes each sequence down the pipeline in pieces}
    - {options: swap_config.swap swap_config.*_swap optimizer.swap, difference: less_memory, does: moves tensors to the host}
    - options: recompute_config.parallel_optimizer_comm_recompute
      difference: less_memory
      does: gathers the weights again for the backward pass
    - {options: recompute_config.*_exclude, difference: more_memory, does: keeps some ops out of recompute}
    - {options: model.model_config.fp32_residual_connection, difference: more_memory, does: keeps the residual stream in fp32}
    - options: >-
        moe_config.comp_comm_parallel moe_config.group_wise_a2a moe_config.enable_cold_hot_expert
        moe_config.enable_deredundency moe_config.use_allgather_dispatcher moe_config.moe_shared_expert_overlap
      difference: other_time
      does: sends the tokens to their experts in another way
    - options: >-
        moe_config.aux_loss_factor* moe_config.z_loss_factor moe_config.balance_via_topk_bias
        moe_config.use_gating_sigmoid moe_config.topk_method=greedy moe_config.topk_group moe_config.n_group
        moe_config.routed_scaling_factor=1
      difference: other_values
      does: balances, chooses or weighs the experts otherwise
    - options: >-
        model.model_config.extend_method model.model_config.apply_residual_connection_post_layernorm
      difference: other_values
      does: changes the rotary positions or the norms
