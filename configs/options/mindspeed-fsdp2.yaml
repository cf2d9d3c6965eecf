# The options of MindSpeed-LLM's FSDP2 back end, from mindspeed_llm/fsdp2/utils/arguments.py.
#
# docs/internals/options.md describes the sections and the columns.

job:
  keys:
    - {key: plan.micro_batch, names: training.per_device_train_batch_size, default: 8}
    - {key: plan.tp, names: parallel.tp_size, default: 1}
    - {key: plan.cp, names: parallel.cp_size, default: 1}
    - {key: plan.ep, names: parallel.ep_size, default: 1}
    - {key: train.seq, names: data.cutoff_len, default: 2048}
    - {key: train.lr, names: training.lr, default: 1e-5}
    - {key: train.eps, names: training.adam_epsilon, default: 1e-8}
    - {key: train.weight_decay, names: training.weight_decay, default: 0.01}
    - {key: train.clip, names: training.max_grad_norm, default: 1}
    - {key: train.steps, names: training.max_steps, off: -1}
    - {key: train.seed, names: training.seed, default: 42}
  harmless:
    logs, checkpoints and inference: >-
      training.output_dir training.save_* training.resume_* training.log* training.profile* training.num_train_epochs
      training.min_lr training.disable_shuffling training.calculate_per_token_loss training.dataloader_* inference.*
    data and tokenizer: >-
      data.template data.*dataset* data.train_on_prompt data.mask_history data.streaming data.buffer_size
      data.mix_strategy data.interleave_probs data.overwrite_cache data.preprocessing_* data.max_samples data.eval_*
      data.ignore_pad_token_for_loss data.val_size data.tool_format data.default_system data.enable_thinking
      data.tokenized_path data.*shared* data.data_manager_type data.split data.create_attention_mask_in_dataloader
      data.dataloader_type data.append_eod model.*tokenizer* model.*_hub_token model.cache_dir model.model_revision
      model.trust_remote_code model.split_special_tokens model.init_*
    which modules are layers and experts: >-
      parallel.*_modules parallel.tp_*wise parallel.*shard_placement_fn parallel.fsdp_implementation
    kernels that the profile's speeds stand for: >-
      optimization.use_fused_rotary_pos_emb optimization.*_tokens optimization.gdn_chunk_size optimization.use_triton_*
      optimization.use_flash_gdn optimization.moe_grouped_gemm parallel.ep_dispatcher parallel.num_to_backward_prefetch
    details of another option: >-
      model.quant_* model.fsdp_low_precision_* parallel.chunk_mbs* training.indexer_loss_coeff data.reset_attention_mask
      training.mtp_loss_scaling_factor optimization.use_fused_lightning_* optimization.use_ascend_mhc
  left_out:
    - {options: optimization.use_sparse_flash_attn, difference: other_job, does: makes attention sparse}
    - {options: parallel.enable_chunk_batch, difference: less_memory, does: runs each layer on a few samples at a time}
    - {options: training.deterministic, difference: slower, does: chooses slower kernels}
    - {options: training.router_aux_loss_coef, difference: other_values, does: adds the router's balance loss}
    - {options: optimization.fix_router, difference: other_values, does: changes how experts are chosen}
    - {options: model.train_from_scratch, difference: other_values, does: starts from other weights}
    - options: model.resize_vocab model.add_*tokens model.new_special_tokens_config
      difference: other_values
      does: adds a few tokens to the vocabulary
