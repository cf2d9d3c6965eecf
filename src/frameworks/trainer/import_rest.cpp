// The options of a Trainer job that no key stands for. The tables follow the argument classes of transformers 5.27,
// TRL 1.21, LLaMA-Factory 0.9.5 and ms-swift 4.6, and the scripts of transformers' examples and of InternVL.
#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>

#include "frameworks/setting_kinds.h"
#include "frameworks/shell/unknown.h"
#include "frameworks/trainer/import.h"

namespace shardlab::import {
namespace {

using D = Difference;

constexpr auto kKinds = std::to_array<SettingKind>({
    {"use_galore use_apollo use_adam_mini use_muon optimizer=default", D::less_memory,
     "trains with an optimizer that keeps less state than AdamW"},
    {"use_badam lisa_activated_layers", D::less_memory, "trains only some layers at a time"},
    {"freeze_trainable_modules=all freeze_parameters freeze_parameters_ratio freeze_parameters_regex", D::less_memory,
     "freezes parameters that train here"},
    {"use_unsloth tuner_backend=peft", D::less_memory, "trains with Unsloth's kernels"},
    {"use_unsloth_gc activation_offloading", D::less_memory, "keeps activations on the host"},
    {"torch_compile torch_compile_backend torch_compile_mode", D::less_memory, "compiles the model"},
    {"use_v1_kernels use_kernels", D::less_memory, "replaces norms and activations with fused kernels"},
    {"auto_find_batch_size", D::less_memory, "shrinks the micro-batch until it fits"},
    {"use_dora", D::more_memory, "works out the norm of each adapted weight in every pass"},
    {"upcast_layernorm upcast_lmhead_output", D::more_memory, "keeps more tensors in fp32"},
    {"label_smoothing_factor use_eaft_loss", D::more_memory, "makes more passes over the logits, for another loss"},
    {"liger_kernel_config", D::more_memory, "may turn some of Liger's kernels off"},
    {"trainable_parameters trainable_parameters_regex use_backbone_lora unfreeze_vit_layers unfreeze_lm_head",
     D::more_memory, "trains parameters that are frozen here"},
    {"target_regex target_parameters lora_target_parameters", D::other_job, "chooses the adapters by another rule"},
    {"use_llama_pro mixture_of_depths shift_attn", D::other_job, "changes the model's layers"},
    {"use_asft_loss *teacher* loss_type=nll", D::other_job, "trains on another loss"},
    {"use_mca use_megatron_bridge *_model_parallel_size=1 context_parallel_size=1 sequence_parallel "
     "recompute_granularity use_distributed_optimizer",
     D::other_job, "is a setting of LLaMA-Factory's Megatron back end"},
    {"use_hyper_parallel hyper_parallel_cp_size=1 parallelism_config", D::other_job, "lays the cards out its own way"},
    {"use_kt", D::other_job, "keeps the experts on the host, with KTransformers"},
    {"use_ray device_groups", D::other_job, "shares the cards out through Ray"},
    {"use_cpu no_cuda", D::other_job, "trains on the host"},
    {"device_map max_memory", D::other_job, "places the model's layers on several cards"},
    {"accelerate_config", D::other_job, "names a config of accelerate that is not on this machine"},
    {"model_kwargs model_init_kwargs config_overrides", D::other_job, "changes how the model is built"},
    {"external_plugins callbacks", D::other_job, "runs code that may change the training"},
    {"tf32", D::faster, "runs fp32 products in TF32"},
    {"group_by_length sortish_sampler train_sampling_strategy=random", D::faster, "batches samples of like length"},
    {"torch_empty_cache_steps full_determinism enable_torch_profiler profile_modules", D::slower,
     "adds work to the step"},
    {"ddp_bucket_cap_mb experts_impl enable_npu_model_patch=true", D::other_time, "chooses other kernels or buckets"},
    {"*_pixels max_dynamic_patch min_dynamic_patch force_image_size crop_to_patches image_do_pan_and_scan video_* "
     "max_num_frame min_num_frame num_images_expected",
     D::other_time, "sizes a sample's images, for which train.tiles stands here"},
    {"use_rslora loraplus_lr_ratio lorap_lr_ratio pissa_init init_weights=true lora_bias lora_dtype", D::other_values,
     "starts, scales or updates the adapters otherwise"},
    {"vit_lr aligner_lr lr_scheduler_kwargs optim_args", D::other_values, "tunes the optimizer or its schedule"},
    {"use_dft_loss enable_dft_loss enable_channel_loss", D::other_values, "weighs or groups the tokens' losses"},
    {"neftune_noise_alpha drop_path_rate", D::other_values, "adds noise"},
    {"*_aux_loss_coef", D::other_values, "adds the router's balance loss"},
    {"rope_scaling", D::other_values, "stretches the rotary positions"},
    {"train_from_scratch init_strategy", D::other_values, "starts from other weights"},
    {"resize_vocab add_tokens add_special_tokens new_special_tokens new_special_tokens_config", D::other_values,
     "adds a few tokens to the vocabulary"},
});

/// Logging, saving, evaluation and the data's source.
constexpr const char* kHarmless =
    "output_dir overwrite_output_dir overwrite_cache cache_dir do_train do_eval do_predict num_train_epochs max_epochs "
    "logging_* log_level* log_on_each_node report_to run_name project trackio_* swanlab_* use_swanlab wandb_* "
    "plot_loss "
    "disable_tqdm debug skip_memory_metrics include_* print_param_status profiler_* save_* safe_serialization "
    "max_shard_size add_version create_checkpoint_symlink enable_jit_checkpoint use_flash_ckpt resume_* load_args "
    "load_data_args load_best_model_at_end restore_callback_states_from_checkpoint ignore_data_skip push_to_hub hub_* "
    "*_hub_token token use_auth_token use_hf trust_remote_code model_revision local_repo_path check_model model_type "
    "model_name model_author custom_register_path ignore_args_error config local_rank master_addr master_port ray_* "
    "ddp_timeout ddp_backend ddp_find_unused_parameters ddp_broadcast_buffers ddp_static_graph ignore_bias_buffers "
    "average_tokens_across_devices accelerator_config eval_* evaluation_strategy extra_eval_args val_* *_full_eval "
    "per_device_eval_batch_size batch_eval_metrics prediction_loss_only metric_for_best_model greater_is_better "
    "early_stop* compute_accuracy acc_strategy predict_with_generate generation_* ds3_gather_for_generation "
    "max_new_tokens temperature top_k top_p num_beams do_sample *_penalty stop_words skip_special_tokens use_cache "
    "use_kv_cache infer_* offload_folder adapter_folder dataset dataset_* datasets cached_*dataset custom_dataset_info "
    "split_dataset_ratio data_seed data_shared_file_system media_dir tokenized_path train_file validation_* "
    "keep_linebreaks max_samples max_train_samples max_eval_samples streaming buffer_size mix_strategy "
    "interleave_prob* "
    "stopping_strategy download_mode load_from_cache_file *shuffl* columns disable_auto_column_mapping strict "
    "remove_unused_columns label_names length_column_name dataloader_* preprocessing_* packing_num_proc "
    "packing_strategy lazy_tokenize truncation_* template* *_template chat_template_path system default_system "
    "tool_format response_prefix *_thinking add_non_thinking_prefix disable_ignore_empty_think norm_bbox mask_history "
    "loss_scale is_binary_loss_scale completion_only_loss assistant_only_loss ignore_pad_token_for_loss padding_side "
    "eos_token pad_token tokenizer_name* use_fast_tokenizer split_special_tokens init_special_tokens max_model_len "
    "audio_sampling_rate use_audio_in_video use_reentrant_gc conv_style meta_path dynamic_image_size use_thumbnail "
    "pad2square ps_version normalize_type down_sample_ratio vision_select_layer";

/// These only tune something that another option switches on.
constexpr const char* kTuning =
    "lora_r lora_rank lora_alpha lora_dropout lora_target lora_target_modules lora_modules_to_save lora_task_type "
    "target_modules modules_to_save additional_target use_llm_lora use_swift_lora create_new_adapter freeze_*_layers "
    "freeze_extra_modules lora_ga_* loraplus_lr_embedding pissa_* oft_* module_dropout boft_* vera_* fourier_* "
    "adalora_* adapter_act adapter_length llamapro_* reft_* galore_* apollo_* badam_* lisa_step_interval "
    "optim_target_modules *ft_alpha pref_* dpo_* kto_* simpo_* ppo_* ld_alpha ref_model* reward_model* quantization_* "
    "quant_method double_quantization hqq_axis bnb_* use_bnb_nested_quant fp8_* kt_* hyper_parallel_args export_* "
    "vllm_* sglang_* num_labels problem_type fsdp_config zero_hpz_partition_size deepspeed_autotp_size "
    "account_for_*_split *_fusion moe_grouped_gemm moe_token_dispatcher_type recompute_method recompute_num_layers "
    "overlap_param_gather overlap_grad_reduce calculate_per_token_loss use_packed_sequences mixed_precision "
    "megatron_pretrained_checkpoint extra_config fsdp_transformer_layer_cls_to_wrap";

/// A program of the user's own has options that no table can list. By these names they say where its data and logs are.
constexpr const char* kOwnData =
    "data_path *_data_path *_data *_dataset *_dir *_folder *_file *_files *_workers lazy_*";
constexpr const char* kNotData = "*model* *config* *tower* *vision* *lora* *adapter* *offload* *pack*";

/// The first of `words` that is a whole word of the last part of the path.
std::optional<std::string> word_in(const Value* path, const Names& words) {
  if (path == nullptr) return std::nullopt;
  const std::string text = boost::trim_right_copy_if(without_unknowns(path->scalar), boost::is_any_of("/"));
  const std::string name = boost::to_lower_copy(text.substr(text.rfind('/') + 1));
  Names parts;
  boost::split(parts, name, boost::is_any_of("-_."));
  const auto found = std::ranges::find_first_of(words, parts);
  return found == words.end() ? std::nullopt : std::optional(*found);
}

/// The option that chooses another objective than the next token, with that objective as its value.
std::optional<Value> other_objective(TrainerJob& job) {
  if (const Value* stage = job.tool == Tool::llamafactory ? job.known({"stage"}) : nullptr) {
    const Names stages = {"pt", "sft", "rm", "ppo", "dpo", "kto"};
    const std::string& lower = stages[stage->choice(stages)];
    if (lower != stage->text()) stage->reject("LLaMA-Factory takes this only in lower case");
    if (lower != "sft" && lower != "pt") return *stage;
  }
  if (const Value* type = job.known({"rlhf_type"})) return *type;
  if (const auto name = word_in(&job.program, {"dpo", "grpo", "ppo", "kto", "orpo", "rloo", "mpo", "reward", "rlhf"})) {
    Value program = Claims::with_text(job.program, *name == "rlhf" && job.tool == Tool::swift ? "dpo" : *name);
    program.path = *name;
    return program;
  }
  const Value* task = job.known({"task_type"});
  return task == nullptr || boost::iequals(task->text(), "causal_lm") ? std::nullopt : std::optional(*task);
}

void leave_out_quantised(TrainerJob& job) {
  for (const char* name : {"quantization_bit", "quant_bits", "bits", "load_in_4bit", "load_in_8bit", "q_lora", "fp8"}) {
    const Value* option = job.known({name});
    if (option == nullptr || is_off(*option) || option->scalar == "16") continue;
    job.claims.leave_out(*option, D::other_job, "trains with quantised weights, as QLoRA and fp8 do");
  }
  const Value* model = job.find({"model_name_or_path", "model", "model_id_or_path"});
  if (word_in(model, {"gptq", "awq", "aqlm", "bnb", "int4", "int8", "4bit", "8bit", "fp8", "w8a8"})) {
    job.claims.leave_out(*model, D::other_job, "names quantised weights");
  }
}

}  // namespace

void require_training(TrainerJob& job) {
  if (job.flag({"do_train"}, job.find({"export_dir", "infer_backend"}) == nullptr)) return;
  job.place_of({"do_train", "export_dir", "infer_backend"}).reject("this job does not train");
}

void read_trainer_rest(TrainerJob& job) {
  const std::optional<Value> objective = other_objective(job);
  if (objective) {
    job.claims.leave_out(*objective, D::other_job,
                         fmt::format("trains with the objective {}, and not on the next token",
                                     printable(boost::to_upper_copy(objective->text()))));
  }
  leave_out_quantised(job);
  const Names familiar(job.read.begin(), job.read.end());
  for (const Value& option : job.options) {
    if (job.tool == Tool::llamafactory && !is_off(option)) job.claims.switches.insert(option.key);
    if (job.read.contains(option.key)) continue;
    // Another objective has many options of its own, which are left out with it.
    if (objective && !is_listed("use_galore use_apollo use_badam use_unsloth use_dora device_map", option.key))
      continue;
    if (leave_out_as_listed(kKinds, option, job.claims)) continue;
    if (is_listed(kHarmless, option.key) || is_listed(kTuning, option.key)) continue;
    if (job.tool == Tool::trainer && is_listed(kOwnData, option.key) && !is_listed(kNotData, option.key)) continue;
    leave_out_unfamiliar(option, familiar, job.claims);
  }
}

}  // namespace shardlab::import
