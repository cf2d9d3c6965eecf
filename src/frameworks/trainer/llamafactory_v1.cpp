// LLaMA-Factory v1, whose files have sections of plugins. Defaults are those of llamafactory/v1/config/.
#include <boost/algorithm/string.hpp>

#include "frameworks/formats.h"
#include "frameworks/job_format.h"
#include "frameworks/trainer/edit.h"
#include "frameworks/trainer/import.h"
#include "scenario/files/usual_framework.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

void flatten_plugins(TrainerJob& job) {
  for (const Value& option : std::exchange(job.options, {})) {
    if (!option.key.ends_with("_config") || option.kind != Value::Kind::map) {
      job.put(option);
      continue;
    }
    for (Value entry : option.entries()) {
      entry.key = boost::to_lower_copy(option.key + "." + entry.key);
      job.put(entry);
    }
    if (job.find({option.key + ".name"}) == nullptr) option.reject("LLaMA-Factory stops at a plugin that has no name");
  }
}

void put_as(TrainerJob& job, const std::string& name, Value source, const std::string& value) {
  source.key = name;
  job.put(Claims::with_text(source, value));
}

/// Only the command says what a file trains, so a file alone is taken at its name.
void guess_stage(TrainerJob& job) {
  if (job.place.line > 0) return;
  const Names words = words_in(boost::to_lower_copy(std::filesystem::path(job.place.origin).stem().string()), "-_.");
  const auto has = [&](const char* word) { return std::ranges::count(words, word) > 0; };
  const bool is_dpo = has("dpo") || job.find({"pref_loss", "pref_beta"}) != nullptr;
  job.program = Claims::with_text(job.place, is_dpo ? "dpo" : has("rm") || has("reward") ? "reward" : "sft");
  if (job.program.scalar == "sft") return;
  job.claims.notes.push_back(fmt::format("{} is taken to be run by `llamafactory-cli {}`; pass its script if it is not",
                                         printable(job.place.origin), is_dpo ? "dpo" : "rm"));
}

void read_kernel_plugin(TrainerJob& job) {
  const Names offered = words_in(
      "auto liger_kernel flash-linear-attention npu_fused_rmsnorm npu_fused_rope npu_fused_swiglu npu_fused_moe "
      "cuda_fused_moe");
  const Value source = job.place_of({"kernel_config.name"});
  Names kernels = words_in(job.word({"kernel_config.name"}), ", ");
  for (std::string& kernel : kernels) {
    kernel = offered[Claims::with_text(source, kernel).choice(offered)];
    if (kernel == "liger_kernel") put_as(job, "enable_liger_kernel", source, "true");
    if (kernel == "flash-linear-attention")
      job.imply("profile.memory.fused_delta_rule", {"kernel_config.name"}, "true");
  }
  claim_v1_kernels(source, kernels, job.claims);
}

void translate_plugins(TrainerJob& job) {
  const std::string engine = job.choice({"dist_config.name"}, {"fsdp2", "fsdpturbo", "deepspeed"});
  const Value source = job.place_of({"dist_config.name"});
  if (engine.starts_with("fsdp")) {
    const bool reshards = job.flag({"dist_config.reshard_after_forward"}, true);
    put_as(job, "fsdp", source,
           fmt::format("{}{}", reshards ? "full_shard" : "shard_grad_op",
                       job.flag({"dist_config.offload_params"}) ? " offload" : ""));
  }
  if (job.choice({"optim_config.name"}, {"muon"}) == "muon")
    put_as(job, "use_muon", job.place_of({"optim_config.name"}), "true");
  read_kernel_plugin(job);
  if (job.choice({"batching_strategy"}, {"normal", "padding_free", "dynamic_batching", "dynamic_padding_free"},
                 "normal") != "normal")
    job.claims.leave_out_if_ragged(job.place_of({"batching_strategy"}), Difference::more_memory,
                                   "fills a micro-batch by its tokens, and not by padding its samples");
  const bool recomputes = job.flag({"enable_activation_checkpointing"}, true);
  put_as(job, "disable_gradient_checkpointing", job.place_of({"enable_activation_checkpointing"}),
         recomputes ? "false" : "true");
}

void write_v1(JobEdit& edit, const Scenario& scenario, const KeySet& keys) {
  const Plan& plan = scenario.plan;
  for (const auto& [key, name] : {std::pair{"plan.micro_batch"_key, "micro_batch_size"},
                                  {"plan.cp"_key, "cp_size"},
                                  {"plan.ep"_key, "dist_config.ep_size"},
                                  {"train.seq"_key, "cutoff_len"},
                                  {"train.lr"_key, "learning_rate"},
                                  {"train.lora.rank"_key, "peft_config.r"},
                                  {"train.lora.alpha"_key, "peft_config.lora_alpha"},
                                  {"train.steps"_key, "max_steps"}}) {
    if (keys.contains(key) && (key.starts_with("plan.") || scenario.stated.contains(key)))
      edit.set({name}, option_value(scenario, key));
  }
  if (has_any_of(keys, "plan.micro_batch plan.cp train.global_batch") &&
      (scenario.micro_batches() > 1 || edit.value({"global_batch_size"})))
    edit.set({"global_batch_size"}, scenario.train.global_batch);
  if (keys.contains("plan.recompute")) edit.set({"enable_activation_checkpointing"}, plan.recompute == Recompute::full);
  if (has_any_of(keys, "plan.cp cluster.cards") && edit.value({"dp_size"}))
    edit.set({"dp_size"}, scenario.cluster.cards / plan.cp);
  if (write_deepspeed_file(edit, scenario, keys) || !scenario.framework.memory.fp32_shards) return;
  if (keys.contains("plan.zero")) edit.set({"dist_config.reshard_after_forward"}, plan.zero == 3);
  if (keys.contains("plan.offload")) edit.set({"dist_config.offload_params"}, plan.offload.weights);
  if (keys.contains("plan.shard_group") || (keys.contains("cluster.cards") && edit.value({"mp_shard_size"}))) {
    edit.set({"mp_shard_size"}, plan.shard_group.value_or(scenario.cluster.cards));
    edit.set({"mp_replicate_size"}, scenario.cluster.cards / plan.shard_group.value_or(scenario.cluster.cards));
  }
}

}  // namespace

bool is_v1_document(const Value& document) {
  return has_any(document, {"model"}) &&
         has_any(document, {"model_class", "dist_config", "peft_config", "kernel_config", "train_dataset"}) &&
         !has_any(document, {"run_mode"});
}

void translate_v1(TrainerJob& job) {
  flatten_plugins(job);
  const OptionList& taken = option_list("trainer", "v1_options");
  for (const Value& option : job.options) {
    if (taken.knows(option.key)) continue;
    if (option.key == "gradient_accumulation_steps") option.reject("v1 has no such option; give global_batch_size");
    leave_out_unfamiliar(option, taken.known, job.claims);
  }
  guess_stage(job);
  translate_plugins(job);
  for (const auto& [name, trainers] : option_list("trainer", "v1_names").pairs()) {
    const auto own = std::ranges::find(job.options, name, &Value::key);
    if (own != job.options.end()) own->key = trainers;
  }
  for (const auto& [name, value] : option_list("trainer", "v1_defaults").pairs()) {
    if (std::ranges::count(job.options, name, &Value::key) == 0)
      put_as(job, name, {.path = "without " + name, .origin = job.place.origin}, value);
  }
  if (!job.flag({"bf16"})) put_as(job, "dtype", job.place_of({"bf16"}), "fp32");
}

void read_v1_rest(TrainerJob& job) {
  if (const Value* batch = job.find({"global_batch_size"})) {
    job.claims.withdraw("train.global_batch");
    job.claims.add("train.global_batch", *batch);
  }
  if (const Value* ep = job.find({"dist_config.ep_size"})) {
    job.claims.add("plan.ep", *ep);
    if (job.place.line == 0 && ep->integer(1, 1 << 20) > Cluster().cards)
      job.claims.add("cluster.cards", *ep, Basis::by_default);
  }
  const int64_t copies = job.count({"mp_replicate_size"}, 1);
  // Each mesh that is given whole must cover the cards: accelerator/interface.py.
  for (const auto& [size, across] :
       {std::pair{"mp_shard_size", copies}, {"dp_size", job.count({"sequence_parallel_size"}, 1)}}) {
    if (job.find({size}) != nullptr) job.imply("cluster.cards", {size}, std::to_string(job.count({size}, 1) * across));
  }
  job.claims.derive("plan.shard_group", job.place_of({"mp_replicate_size"}), Basis::written, [=](const Scenario& s) {
    return copies > 1 ? std::optional(s.cluster.cards / copies) : std::nullopt;
  });
  if (job.choice({"init_config.name"}, {"init_on_default", "init_on_meta", "init_on_rank0"}, "init_on_default") !=
      "init_on_default") {
    job.claims.withdraw("load.weights");
    job.imply("load.weights", {"init_config.name"}, "sharded");
  }
  const OptionList& own = option_list("trainer", "v1");
  for (const Value& option : job.options) {
    if (!job.read.contains(option.key) &&
        (own.leave_out(option, job.claims) || own.knows(option.key) || option.path.starts_with("without ")))
      job.read.insert(option.key);
  }
  for (Claim& claim : job.claims.claims) {
    if (claim.setting.path.starts_with("without ")) claim.basis = Basis::by_default;
  }
  if (job.word({"dist_config.name"}).starts_with("fsdp")) job.claims.switches.insert(kEditsFsdp);
}

void claim_v1_kernels(const Value& source, const Names& kernels, Claims& claims) {
  const auto has = [&](const char* kernel) {
    return std::ranges::count(kernels, kernel) + std::ranges::count(kernels, "auto") > 0;
  };
  const auto on_ascend = [&](KeyName key, const std::string& value) {
    claims.derive_text(key, source, Basis::written, [=](const Scenario& s) { return s.cluster.ascend ? value : ""; });
  };
  if (has("npu_fused_rmsnorm")) on_ascend("profile.memory.hidden_copies", "0");
  if (has("npu_fused_swiglu")) on_ascend("profile.memory.fused_swiglu", "true");
  const auto fused = std::ranges::count_if(std::array{"npu_fused_rmsnorm", "npu_fused_swiglu", "npu_fused_rope"}, has);
  if (fused == 3) {
    on_ascend("profile.time.unfused_share", fmt::format("{}", shipped_framework("fsdp2").time.unfused_share));
  } else if (fused > 0) {
    claims.leave_out(source, Difference::faster, "fuses only some of the norm, the rotation and SwiGLU");
  }
  if (has("npu_fused_moe") || has("cuda_fused_moe")) {
    claims.derive_text("plan.grouped_gemm", source, Basis::written,
                       [](const Scenario& s) { return s.model.experts > 0 ? "true" : ""; });
  }
}

const JobFormat& llamafactory_v1_format() {
  static constexpr JobFormat kFormat{.name = "LLaMA-Factory v1",
                                     .answers_to = "llamafactory",
                                     .is_command = is_trainer,
                                     .writes = kTrainerWrites,
                                     .fault = sharding_fault,
                                     .write = write_v1};
  return kFormat;
}

}  // namespace shardlab::frameworks
