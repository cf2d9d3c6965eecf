# The options of MindSpeed-MM, from mindspeed_mm/fsdp/params/, mindspeed_mm/arguments.py and the files of its examples.
# A name starts with its section: model. and data. are the JSON files too, and fsdp2. is the file of
# --fsdp2-config-path. Megatron's own options, and the fields of the language model, follow megatron.yaml.
#
# docs/internals/options.md describes the sections and the columns.

job:
  keys:  # of its FSDP2 trainer
    - {key: plan.micro_batch, names: training.micro_batch_size, default: 1}
    - {key: plan.tp, names: parallel.tensor_parallel_size, default: 1}
    - {key: plan.ep, names: parallel.expert_parallel_size, default: 1}
    - {key: plan.fuse_update, names: training.adam_fused, default: true}
    - {key: model.mtp_layers, names: model.mtp_num_layers, off: 0}
    - {key: train.mtp_loss, names: model.mtp_loss_scaling_factor}
    - {key: train.lr, names: training.lr, default: 5e-5}
    - {key: train.eps, names: training.adam_eps, default: 1e-8}
    - {key: train.weight_decay, names: training.weight_decay, default: 0}
    - {key: train.clip, names: training.clip_grad, default: 1}
    - {key: train.steps, names: training.train_iters training.max_steps, default: 10000}
    - {key: train.seed, names: training.seed, default: 42}
    - {key: train.lora.rank, names: training.lora.rank, default: 8}
    - {key: train.lora.alpha, names: training.lora.alpha, default: 16}
    - {key: train.lora.dropout, names: training.lora.dropout, default: 0}
  modelled: >-
    lora_r lora_alpha lora_dropout lora_target_modules lora_args.* model.text_decoder.mrope_section
    model.text_decoder.rope_scaling.* model.text_decoder.model_id model.model_id
  harmless:
    logs, profiles and checkpoints: >-
      tools.* mm_tool log_tps gpt_args.log_tps dataset_dir dataset_path fsdp2_path *_load_path mm_tool_path save_path
      training.profile* training.save* training.load* training.no_load_* training.no_save_* training.ckpt_manager
      training.log_interval training.val_* training.train_epochs training.plugin training.init_model_with_meta_device
      training.manual_gc_interval training.mem_fraction_static model.trust_remote_code model.patch.* inference.*
    data and tokenizer: >-
      data.dataloader_param.* data.val_dataset_param* data.dataset_param.attr* data.dataset_param.tokenizer_config
      data.dataset_param.preprocess_parameters.* data.dataset_param.basic_parameters.* data.dataset_param.template_name
      data.dataset_param.use_text_processer data.dataset_param.patch_size data.dataset_param.image_size
      data.dataset_param.down_sample_ratio data.dataset_param.group_by_length data.dataset_param.min_dynamic_patch
      data.dataset_param.*_num_frame data.dataset_param.sampling_method model.*_token_id model.downsample_ratio
      model.select_layer model.ps_version model.add_rmsnorm_offset model.pre_process model.post_process model.add_*
    learning rate and loss weights: >-
      training.lr_min training.lr_start training.lr_decay_ratio training.no_decay_* training.clip_grad_foreach
      *.loss_cfg.loss_type *.router_aux_loss_offload
    which modules are layers and experts: >-
      parallel.*_plan.*_modules parallel.tp_plan.* parallel.fsdp_plan.cast_forward_inputs parallel.fsdp_plan.pregather
      parallel.fsdp_plan.output_dtype parallel.ep_plan._* parallel.data_parallel_size features.*_plan.apply_module*
      *.recompute_plan.use_reentrant fsdp2.sub_modules_to_wrap fsdp2.ignored_modules fsdp2.moe_modules
      fsdp2.cast_forward_inputs fsdp2.output_dtype fsdp2.align_fsdp_param_groups fsdp2.reshard_local_experts
      fsdp2.use_reentrant fsdp2.pin_memory *.num_to_backward_prefetch
    kernels that the profile's speeds stand for: >-
      parallel.ep_plan.dispatcher parallel.ep_plan.use_npu_fused_ops *.causal_conv1d_implementation training.allow_hf32
      model.text_decoder.attn_* model.text_decoder.is_causal model.text_decoder.synchronize_per_layer
      model.text_decoder.use_te model.text_decoder.parallel_output model.text_decoder.apply_rotary_pos_emb_in_fp32
    what follows from the tower's family, or repeats the command: >-
      model.image_encoder.vision_encoder.* model.image_encoder.vision_projector.* model.text_decoder.seq_length
      model.text_decoder.params_dtype model.text_decoder.activation_func
    details of another option: >-
      training.lora.* training.quantization_plan.* training.muon_momentum training.ns_steps training.matched_adamw_rms
      features.chunkmbs_plan.* features.chunkloss_plan.* features.ep_balance_plan.* lora_apply_modules
      lora_mixed_training load_base_model model.image_encoder.?p model.text_decoder.?p
  left_out:
    - options: model.audio_encoder model.video_encoder model.text_encoder model.image_encoder.*_encoder2 model.ae model.predictor
      difference: other_job
      does: is a part of the model that is neither a language model nor a vision tower
    - options: hetero_parallel dist_train model.dist_config
      difference: other_job
      does: gives the tower cards or a plan of its own
    - {options: parallel.expert_fully_shard_parallel_size, difference: more_memory, does: may shard the experts over fewer cards}
    - {options: features.enable_ep_balance, difference: more_memory, does: copies busy experts to other cards}
    - {options: features.enable_dynamic_chunk_loss, difference: less_memory, does: takes the loss in pieces of varying size}
    - options: model.skip_flash_attn_recompute model.skip_gdn_recompute
      difference: faster
      does: keeps the mixer's output on the host, and does not recompute it
    - options: features.skip_moe_pad_tokens model.text_decoder.use_remove_padding use_data_balance
      difference: faster
      does: spares the work on padding
    - options: training.use_deter_comp training.enable_full_determinism
      difference: slower
      does: chooses slower kernels
    - {options: "*.loss_cfg.router_aux_loss_coef", difference: other_values, does: adds the router's balance loss}
    - {options: training.lr_scaling_plan, difference: other_values, does: gives some modules another learning rate}
