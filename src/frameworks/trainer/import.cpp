#include "frameworks/trainer/import.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/units.h"
#include "frameworks/job_format.h"
#include "frameworks/sources.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

constexpr int64_t kMostCount = 1 << 24;
constexpr int64_t kSwiftBatch = 16;  ///< the global batch that ms-swift's default accumulation aims at

int64_t micro_batch_of(TrainerJob& job) {
  if (job.tool == Tool::swift && job.backend == Backend::megatron) return job.count({"micro_batch_size"}, 1);
  return job.count(trainer_names("plan.micro_batch"), job.tool == Tool::swift ? 1 : 8);
}

void read_model(TrainerJob& job) {
  const Value* given =
      job.find({"model_name_or_path", "model", "model_id_or_path", "config_name", "llm_path", "mcore_model"});
  if (given == nullptr) return;
  Value model = *given;
  // Megatron-SWIFT widens an fp8 checkpoint as it loads it, and names a converted one after its original.
  for (const char* suffix : {"-fp8", "-mcore"}) {
    if (job.backend == Backend::megatron && boost::iends_with(model.scalar, suffix) && !locate(model))
      boost::ierase_last(model.scalar, suffix);
  }
  claim_model(job, model);
}

/// ms-swift fills a pack with both sides of its pairs, so a full one costs what one pair of half the length does.
void read_packed_pairs(TrainerJob& job) {
  const Claim* length = job.claims.find("train.seq");
  if (length == nullptr) job.place_of({"packing"}).reject("packed pairs need max_length or packing_length");
  const Setting pack = length->setting;
  if (is_unknown(pack.scalar)) ask_for(pack);
  job.claims.withdraw("train.seq");
  job.claims.add("train.seq", pack, pack.integer(2, kMostCount) / 2);
  job.claims.notes.push_back(fmt::format("a pack of {} tokens is taken as one pair of half that length", pack.shown()));
  job.claims.leave_out_if_ragged(job.place_of({"packing"}), Difference::more_memory,
                                 "puts several pairs in one sequence");
  job.claims.switches.insert(kPacksPairs);
}

void read_samples(TrainerJob& job) {
  const bool is_factory = job.tool == Tool::llamafactory;
  if (is_factory) {
    job.find({"max_length"});  // is harmless here: it limits only generated text
  } else {
    const Value* multiple = job.find({"pad_to_multiple_of"});
    job.imply("train.pad_multiple", {"pad_to_multiple_of"},
              multiple == nullptr || multiple->scalar == "auto" ? "1" : multiple->text());
  }
  const Value* stage = is_factory ? job.known({"stage"}) : nullptr;
  const bool is_neat = job.flag({"neat_packing", "use_packed_ds"});
  const bool is_packed = job.flag({"packing"}, stage != nullptr && stage->scalar == "pt") || is_neat;
  const bool is_flat = job.flag({"padding_free"}, job.tool == Tool::swift && job.backend == Backend::megatron);
  if (is_packed && job.has_pairs && job.tool == Tool::swift) {
    read_packed_pairs(job);
  } else if (is_packed) {
    job.imply("train.batching", {is_neat && is_factory ? "neat_packing" : "packing", "use_packed_ds"}, "pack");
    if (is_factory && !is_neat && job.find({"packing"}) != nullptr) {
      job.claims.leave_out(job.place_of({"packing"}), Difference::slower,
                           "attends across samples, without neat_packing");
    }
  } else if (job.find({"block_size"}) == nullptr) {  // which cuts running text into equal pieces
    job.claims.add("train.lengths_unknown", {.path = "the data", .origin = job.place.origin}, true, Basis::by_default);
  }
  if (const int64_t samples = micro_batch_of(job); is_flat && !is_packed && samples > 1) {
    // The longest sample of a micro-batch stays, and at best the others vanish.
    Value source = job.place_of({"padding_free"});
    if (source.key.empty()) source.path = "padding_free";
    job.claims.leave_out_if_ragged(source, Difference::less_memory,
                                   "drops the padding of a micro-batch's shorter samples",
                                   1 - 1 / static_cast<double>(samples));
  }
  // In a padded batch ms-swift skips only the prompt tokens that every sample has.
  const bool is_split = job.count({"sequence_parallel_size"}, 1) > 1;
  if (job.flag({"use_logits_to_keep"}, job.tool == Tool::swift && job.backend == Backend::trainer && !is_split)) {
    job.claims.follow_plan(
        "profile.memory.skips_prompt_logits", job.place_of({"use_logits_to_keep"}),
        [=](const Scenario& s) { return is_flat || is_packed || s.plan.micro_batch == 1 ? "true" : ""; });
  }
  if (job.flag({"train_on_prompt"})) job.imply("train.prompt_share", {"train_on_prompt"}, "0");
}

/// ms-swift drops a sample that is too long, unless it is told which end to cut.
void read_overlong(TrainerJob& job) {
  if (job.tool == Tool::llamafactory) job.imply("train.overlong", {"cutoff_len"}, "cut");
  if (job.tool != Tool::swift) return;
  const Value* strategy = job.known({"truncation_strategy"});
  job.imply("train.overlong", {"truncation_strategy"},
            strategy == nullptr || strategy->text() == "delete" ? "drop" : "cut");
}

void read_recompute_settings(TrainerJob& job, bool recomputes) {
  const Value* given = job.known({"activation_checkpointing_kwargs", "gradient_checkpointing_kwargs"});
  if (given == nullptr || !recomputes) return;
  const Value settings =
      given->kind == Value::Kind::map ? *given : parse_document(given->text(), given->origin, given->path);
  for (const Value& entry : settings.entries()) {
    if (entry.key == "every_n_layers") {
      job.claims.derive("plan.recompute_layers", entry, Basis::written,
                        [every = entry.integer(1, kMaxLayers)](const Scenario& s) {
                          const bool is_partial = every > 1 && s.plan.recompute == Recompute::full;
                          return is_partial ? std::optional(ceil_div(s.model.layers, every)) : std::nullopt;
                        });
    } else if (entry.key == "offload") {
      if (entry.flag()) job.claims.leave_out(entry, Difference::less_memory, "keeps the layers' inputs on the host");
    } else if (!is_listed("use_reentrant preserve_rng_state determinism_check debug early_stop", entry.key)) {
      leave_out_unfamiliar(entry, {"every_n_layers", "offload", "use_reentrant"}, job.claims);
    }
  }
}

void read_recompute(TrainerJob& job) {
  const Spellings names = {"gradient_checkpointing", "activation_checkpointing", "grad_checkpoint"};
  bool recomputes =
      job.flag(names, job.tool == Tool::swift || job.tool == Tool::trl || job.find({"conv_style"}) != nullptr);
  const bool is_factorys = job.tool == Tool::llamafactory && !job.flag({"disable_gradient_checkpointing"});
  if (const Value* off = job.find(names); is_factorys && off != nullptr && !recomputes) {
    job.claims.notes.push_back(fmt::format(
        "{} is false, but LLaMA-Factory recomputes unless disable_gradient_checkpointing is true", off->place()));
  }
  recomputes = recomputes || is_factorys;
  job.imply("plan.recompute",
            {"gradient_checkpointing", "activation_checkpointing", "disable_gradient_checkpointing", "grad_checkpoint"},
            recomputes ? "full" : "none");

  read_recompute_settings(job, recomputes);
}

void read_kernels(TrainerJob& job) {
  if (job.tool == Tool::trl) {
    // Its trainer takes the loss in tiles, over the tokens that carry one.
    for (const KeyName key : {"plan.fuse_loss"_key, "profile.memory.skips_prompt_logits"_key}) {
      job.claims.derive_text(key, {.path = "TRL's fused head", .origin = job.place.origin}, Basis::by_default,
                             [](const Scenario& s) { return has_transformers_5(s) ? "true" : ""; });
    }
  }
  if (const Value* attention = job.known({"flash_attn", "attn_impl", "attn_implementation"})) {
    job.claims.add("plan.flash", *attention, attention->text() != "disabled" && attention->text() != "eager");
  }
  if (job.flag({"enable_liger_kernel", "use_liger_kernel"})) {
    const Value liger = job.place_of({"enable_liger_kernel", "use_liger_kernel"});
    // A loss over pairs needs the logits.
    if (!job.has_pairs) job.claims.add("plan.fuse_loss", liger, true);
    job.claims.add("profile.memory.fused_swiglu", liger, true);
    job.claims.add("profile.memory.hidden_copies", liger, 0);
  }
  if (job.flag({"use_v1_kernels"})) claim_v1_kernels(job.place_of({"use_v1_kernels"}), {"auto"}, job.claims);
  if (const Value* experts = job.known({"experts_impl", "experts_implementation"})) {
    job.claims.add("plan.grouped_gemm", *experts, experts->text() != "eager");
  }
  if (const Value* size = job.known({"sequence_parallel_size"}); size != nullptr && size->integer(1, kMostCount) > 1) {
    job.claims.add("plan.cp", *size);
    job.claims.add("plan.cp_style", *size, "ulysses");
    // A sample is padded until the cards can share it.
    for (Claim& claim : job.claims.claims) {
      if (claim.key == "train.seq" && !is_unknown(claim.setting.scalar))
        claim.setting.scalar =
            std::to_string(round_up(claim.setting.integer(1, kMostCount), size->integer(1, kMostCount)));
    }
  }
}

void read_schedule(TrainerJob& job, bool deepspeed_schedules) {
  const Value* type = job.known({"lr_scheduler_type"});
  const std::string usual = job.tool == Tool::swift ? "cosine" : "linear";
  std::string shape = type == nullptr ? usual : type->text();
  if (shape == "constant_with_warmup") shape = "constant";
  if (shape != "constant" && shape != "linear" && shape != "cosine") {
    shape = shape.starts_with("cosine") ? "cosine" : "constant";
    job.claims.leave_out(*type, Difference::other_values, fmt::format("is taken as {}", shape));
  }
  job.imply("train.lr_schedule", {"lr_scheduler_type"}, shape);
  const Value* ratio = job.known({"warmup_ratio"});
  const Value* steps = job.known({"warmup_steps"});
  const Value* warmup = steps != nullptr && steps->number(0, 1e9) > 0 ? steps : ratio;
  // The Trainer's constant schedule has no warm-up, whatever the options ask for.
  if (warmup == nullptr || (type != nullptr && type->text() == "constant" && !deepspeed_schedules)) return;
  if (warmup == steps && steps->number(0, 1e9) >= 1) return job.claims.add("train.warmup_steps", *steps);
  job.claim_warmup_share(*warmup, warmup->number(0, 1));
}

void read_optimizer_kind(TrainerJob& job, const Value& kind) {
  const std::string& name = kind.text();
  if (is_listed("adamw_torch adamw_hf adamw_*_fused", name)) {
    return job.claims.add("plan.fuse_update", kind, name.ends_with("_fused"));
  }
  if (is_listed("adamw_8bit adamw_bnb_8bit adamw_torch_8bit paged_adamw_8bit", name))
    return job.claims.add("train.optimizer", kind, "adamw_8bit");
  const bool is_leaner =
      is_listed("*_8bit* *_4bit paged_* adafactor sgd adagrad lion_* rmsprop* galore_* apollo_* *lomo", name);
  job.claims.leave_out(kind, is_leaner ? Difference::less_memory : Difference::other_job,
                       fmt::format("trains with {}, and not with AdamW", kind.shown()));
}

void read_optimizer(TrainerJob& job, Method method, bool deepspeed_optimizes) {
  const bool is_swift = job.tool == Tool::swift;
  if (is_swift && method == Method::full && job.find(trainer_names("train.lr")) == nullptr) {
    job.claims.withdraw("train.lr");
    job.imply("train.lr", trainer_names("train.lr"), "1e-5");
  }
  job.claim_betas({"adam_beta1"}, {"adam_beta2"}, is_swift ? 0.95 : 0.999);
  const Value* kind = job.known({"optim"});
  const Value* swifts = job.find({"optimizer"});
  // Both tools run Moonlight's Muon, whose settings are our defaults.
  if (job.flag({"use_muon"}) || (swifts != nullptr && swifts->scalar == "muon"))
    return job.imply("train.optimizer", {"use_muon", "optimizer"}, "muon");
  job.read.erase("optimizer");
  if (kind != nullptr && !deepspeed_optimizes) read_optimizer_kind(job, *kind);
}

/// The batch is that of the job's own plan, so that another plan trains on the same one.
void read_batch(TrainerJob& job, const Value* total) {
  const int64_t micro = micro_batch_of(job);
  const int64_t steps = job.count({"gradient_accumulation_steps"}, job.tool == Tool::swift ? 0 : 1);
  const int64_t split = job.cards_in_replica();
  Value batch = job.place_of({"gradient_accumulation_steps", "per_device_train_batch_size"});
  const Basis basis = batch.key.empty() && total == nullptr ? Basis::by_default : Basis::written;
  batch.path = "per_device_train_batch_size x gradient_accumulation_steps x replicas";
  if (total != nullptr && steps > 0) {
    const int64_t cards = std::max<int64_t>(1, total->integer(1, kMostCount) / (micro * steps)) * split;
    job.claims.add("cluster.cards", *total, cards, Basis::by_default);
  }
  job.claims.derive("train.global_batch", batch, basis, [=](const Scenario& s) {
    const int64_t each = micro * std::max<int64_t>(1, s.cluster.cards / split);
    return std::min(each, kMostCount + 1) * (steps > 0 ? steps : ceil_div(kSwiftBatch, micro * s.cluster.cards));
  });
}

/// What the job trains, and on what.
void read_task(TrainerJob& job, Method method, bool under_deepspeed) {
  read_model(job);
  read_objective(job);
  if (method == Method::lora) read_lora(job, under_deepspeed);
  read_frozen(job, method);
  read_samples(job);
  read_overlong(job);
  read_images(job);
}

void read_job_on_megatron(TrainerJob& job) {
  const bool is_swift = job.tool == Tool::swift;
  (is_swift ? megatron_swift_format() : llamafactory_megatron_format()).mark(job.claims);
  job.read_rows(is_swift ? KeyPatterns("train.seq plan.recompute_vision") : KeyPatterns("* !train.lora.*"));
  read_task(job, method_of(job), false);
  if (!is_swift) {
    read_schedule(job, false);
    job.claim_betas({"adam_beta1"}, {"adam_beta2"}, 0.999);
  }
  read_megatron_backend(job);
  if (!is_swift) read_batch(job, nullptr);
  read_trainer_rest(job);
}

void mark_format(TrainerJob& job, const std::optional<TrainerConfig>& config) {
  (job.backend == Backend::v1 ? llamafactory_v1_format()
   : job.tool == Tool::swift  ? swift_format()
                              : trainer_format())
      .mark(job.claims);
  if (job.tool == Tool::llamafactory && job.backend == Backend::trainer && !job.options_file.empty() &&
      job.accelerate_file.empty())
    job.claims.switches.insert(kFactoryFile);
  if (!job.accelerate_file.empty()) job.claims.switches.insert(kEditsFsdp);
  const bool is_stock =
      job.tool == Tool::swift && (!config || stock_configs(job.tool).contains(job.place_of({"deepspeed"}).scalar));
  if (is_stock || (config && !config->file.empty())) job.claims.switches.insert(kEditsDeepSpeed);
}

void read_job(TrainerJob& job, const Value* deepspeed) {
  require_training(job);
  if (job.backend == Backend::megatron) return read_job_on_megatron(job);
  const std::optional<TrainerConfig> named = trainer_deepspeed(job, deepspeed);
  const Value* config = named ? &named->settings : nullptr;
  const Method method = method_of(job);
  mark_format(job, named);
  job.claims.add("plan.framework", {.path = "the kind of options", .origin = job.place.origin}, "transformers",
                 Basis::by_default);
  job.read_rows("* !train.lora.*");
  read_task(job, method, config != nullptr);
  read_narrow_formats(job, method);
  read_recompute(job);
  read_kernels(job);
  read_trainer_dtype(job, config != nullptr);
  read_schedule(job, config != nullptr && config->find("scheduler") != nullptr);
  read_optimizer(job, method, config != nullptr && config->find("optimizer") != nullptr);
  if (config != nullptr) add_trainer_deepspeed(job, *config);
  read_accelerate(job.accelerate, job.claims);
  if (config == nullptr) read_trainer_sharding(job, method);
  read_trainer_loading(job, method);
  if (const Value* workers = job.find({"ray_num_workers"}))
    job.claims.add("cluster.cards", *workers, Basis::by_default);
  const Value* total = config == nullptr ? nullptr : config->find("train_batch_size");
  read_batch(job, total != nullptr && total->scalar != "auto" ? total : nullptr);
  if (job.backend == Backend::v1) read_v1_rest(job);
  read_trainer_rest(job);
}

}  // namespace

Claims read_trainer(TrainerJob job, const Value* deepspeed) {
  read_job(job, deepspeed);
  return job.finish();
}

Names options_without_keys(TrainerJob job, const Value* deepspeed) {
  read_job(job, deepspeed);
  Names names;
  for (const Value& option : job.options) {
    const bool is_left_out = std::ranges::count(job.claims.unmodelled, option.path, &Unmodelled::setting) > 0;
    if (is_left_out || !job.read.contains(option.key)) names.push_back(printable(option.path));
  }
  return names;
}

}  // namespace shardlab::frameworks
