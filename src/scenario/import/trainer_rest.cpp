// The options of a Trainer job that no key stands for: those that are refused, those that cost time or memory, and
// those that do not.
#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "scenario/import/shell_words.h"
#include "scenario/import/trainer.h"
#include "scenario/import/unknown.h"

namespace shardlab::import {
namespace {

/// A pattern, and after = a value that asks for nothing. Neither does false or 0.
constexpr const char* kCostly =
    "use_dora use_rslora use_galore use_apollo use_badam use_adam_mini use_muon use_llama_pro use_unsloth* use_mca "
    "use_hyper_parallel use_kt use_v1_kernels use_*_loss enable_*_loss use_backbone_lora shift_attn mixture_of_depths "
    "upcast_* torch_compile tf32 auto_find_batch_size torch_empty_cache_steps group_by_length padding_free "
    "train_sampling_strategy=random label_smoothing_factor full_determinism use_cpu fsdp fsdp_config device_map "
    "parallelism_config ddp_bucket_cap_mb freeze_trainable_modules=all freeze_parameters* trainable_parameters* "
    "target_regex target_parameters lora_bias lora_dtype lisa_activated_layers optimizer use_logits_to_keep "
    "tuner_backend=peft adapter_name_or_path adapters resize_vocab add_tokens add_special_tokens new_special_tokens "
    "activation_offloading ENV";

/// These decide the images in a sample.
constexpr const char* kOfImages =
    "*_pixels max_dynamic_patch min_dynamic_patch force_image_size crop_to_patches video_*";

constexpr const char* kHarmless =
    "do_* *dataset* *data_* *_data *_dir *_path *_file *_folder *template* *system *token *tokenizer* *revision "
    "output* overwrite_* log* *logging* save_* *_eval eval* *_eval_* val_* report_to run_name project plot_loss "
    "swanlab_* use_swanlab wandb_* hub_* push_to_hub ddp_* dataloader_* preprocessing_* *_num_proc trust_remote_code "
    "num_train_epochs max_epochs max_samples max_train_samples resume_* load_best_* load_args load_from_* metric_* "
    "greater_is_better include_* predict_* compute_accuracy streaming buffer_size mix_strategy interleave_* "
    "*shuffl* mask_history ignore_* enable_thinking tool_format lora_rank lora_r lora_alpha lora_dropout "
    "lora_target* lora_modules_to_save loraplus_* lorap_* use_llm_lora target_modules modules_to_save "
    "additional_target pissa_* init_weights freeze_trainable_layers freeze_extra_modules quantization_* quant_method "
    "double_quantization bnb_* pref_* galore_* apollo_* badam_* lr_scheduler_kwargs *_lr neftune_* local_rank "
    "gradient_checkpointing_kwargs use_reentrant_gc remove_unused_columns disable_tqdm skip_memory_metrics "
    "train_from_scratch model_type model_name model_author use_hf check_model lazy_* truncation_* loss_scale strict "
    "columns add_version early_stop* rope_scaling *aux_loss_coef print_param_status conv_style config use_cache "
    "padding_side max_new_tokens temperature average_tokens_across_devices create_new_adapter";

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool matches_any(const Names& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, name); });
}

bool is_off(const Value& option) {
  const Names off = {"", "false", "no", "off", "0", "0.0", "none", "null"};
  return option.children.empty() && std::ranges::count(off, boost::to_lower_copy(option.scalar)) > 0;
}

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

[[noreturn]] void reject_objective(const Value& option, const std::string& name) {
  option.reject(fmt::format("the objective {} is not modelled; only pre-training and supervised fine-tuning are",
                            printable(boost::to_upper_copy(name))));
}

[[noreturn]] void reject_quantised(const Value& option) {
  option.reject("quantised training, such as QLoRA, is not modelled; the weights must have 16 or 32 bits");
}

}  // namespace

void refuse_other_training(TrainerJob& job) {
  if (const Value* stage = job.known({"stage"}); stage != nullptr && job.tool == Tool::llamafactory) {
    const std::string lower = boost::to_lower_copy(stage->text());
    if (lower != "sft" && lower != "pt") reject_objective(*stage, lower);
    if (lower != stage->text()) stage->reject("LLaMA-Factory takes this only in lower case");
  }
  if (const Value* type = job.known({"rlhf_type"})) reject_objective(*type, type->text());
  if (const auto name = word_in(&job.program, {"dpo", "grpo", "ppo", "kto", "orpo", "rloo", "mpo", "reward", "rlhf"})) {
    reject_objective(job.program, *name == "rlhf" && job.tool == Tool::swift ? "dpo" : *name);
  }
  if (const Value* task = job.known({"task_type"}); task != nullptr && !boost::iequals(task->text(), "causal_lm")) {
    reject_objective(*task, task->text());
  }
  if (!job.flag({"do_train"}, job.find({"export_dir", "infer_backend"}) == nullptr)) {
    job.place_of({"do_train", "export_dir", "infer_backend"}).reject("this job does not train");
  }
  for (const char* name : {"quantization_bit", "quant_bits", "bits", "load_in_4bit", "load_in_8bit", "q_lora", "fp8"}) {
    const Value* option = job.known({name});
    if (option != nullptr && !is_off(*option) && option->scalar != "16") reject_quantised(*option);
  }
  const Value* model = job.find({"model_name_or_path", "model", "model_id_or_path"});
  if (word_in(model, {"gptq", "awq", "aqlm", "bnb", "int4", "int8", "4bit", "8bit", "fp8", "w8a8"})) {
    reject_quantised(*model);
  }
}

void read_trainer_rest(TrainerJob& job) {
  const Names costly = split_at_spaces(kCostly);
  const Names of_images = split_at_spaces(kOfImages);
  const Names harmless = split_at_spaces(kHarmless);
  Names unfamiliar;
  for (const Value& option : job.options) {
    if (job.read.contains(option.key)) continue;
    const std::string name = printable(option.path);
    const auto row = std::ranges::find_if(
        costly, [&](const std::string& entry) { return matches(entry.substr(0, entry.find('=')), option.key); });
    if (row != costly.end()) {
      if (!is_off(option) && *row != option.key + "=" + option.scalar) job.unmodelled.push_back(name);
    } else if (matches_any(of_images, option.key)) {
      job.unmodelled.push_back(name + " (train.tiles counts a sample's images)");
    } else if (!matches_any(harmless, option.key)) {
      unfamiliar.push_back(name);
    }
  }
  if (unfamiliar.empty()) return;
  job.claims.notes.push_back(fmt::format("{} has options that are unfamiliar and not modelled: {}",
                                         printable(job.place.origin), boost::join(unfamiliar, ", ")));
}

}  // namespace shardlab::import
