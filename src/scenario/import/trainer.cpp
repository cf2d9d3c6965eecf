#include "scenario/import/trainer.h"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <cmath>

#include "core/units.h"
#include "scenario/import/unknown.h"
#include "scenario/keys.h"
#include "scenario/plan_fields.h"

namespace shardlab::import {
namespace {

constexpr int64_t kMostCount = 1 << 24;
constexpr int64_t kSwiftBatch = 16;  ///< that its default accumulation aims at, counting every card

enum class Method { lora, full, freeze };

int64_t count_of(TrainerJob& job, TrainerJob::Spellings names, int64_t if_absent, int64_t least = 1) {
  const Value* value = job.known(names);
  return value == nullptr ? if_absent : value->integer(least, kMostCount);
}

double share_of(TrainerJob& job, TrainerJob::Spellings names, double if_absent) {
  const Value* value = job.known(names);
  return value == nullptr ? if_absent : value->number(0, 1);
}

/// As a default, so that a config.json passed beside the job takes its place.
void read_model(TrainerJob& job) {
  const Value* model = job.find({"model_name_or_path", "model", "model_id_or_path", "config_name"});
  if (model == nullptr) return;
  const auto folder = is_unknown(model->scalar) ? std::nullopt : locate(*model);
  job.claims.add("model.from", *model, folder ? folder->string() : model->text(), Basis::by_default);
}

Method method_of(TrainerJob& job) {
  if (job.tool == Tool::trainer) {
    const bool has_rank = job.find({"lora_r", "lora_rank"}) != nullptr || count_of(job, {"use_llm_lora"}, 0, 0) > 0;
    return job.flag({"use_peft", "use_lora", "lora_enable"}, has_rank) ? Method::lora : Method::full;
  }
  const Value* type = job.known({"finetuning_type", "tuner_type", "train_type", "sft_type"});
  if (type == nullptr || type->text() == "lora") return Method::lora;
  if (type->text() == "full") return Method::full;
  if (type->text() == "freeze" && job.tool == Tool::llamafactory) return Method::freeze;
  type->reject(fmt::format("this method is not modelled; expected {}",
                           job.tool == Tool::swift ? "lora or full" : "lora, full or freeze"));
}

void read_lora(TrainerJob& job, bool under_deepspeed) {
  job.imply("train.lora", {"finetuning_type", "tuner_type", "train_type", "use_peft", "use_lora"}, "true");
  // DeepSpeed casts peft's fp32 adapters to the model's dtype, and then only dropout copies their inputs.
  const bool drops = share_of(job, {"lora_dropout"}, job.tool == Tool::swift ? 0.05 : 0) > 0;
  if (under_deepspeed && !drops) {
    job.claims.add("profile.memory.copies_adapter_inputs", job.place_of({"lora_dropout"}), false, Basis::by_default);
  }
  if (drops) job.unmodelled.emplace_back("the masks of lora_dropout");
  const bool starts_anew = job.flag({"create_new_adapter"});
  if (const Value* saved = job.known({"adapter_name_or_path", "adapters"}); saved != nullptr && !starts_anew) {
    const Value last = saved->children.empty() ? fields::items_of(*saved, ",").back() : saved->children.back();
    if (const auto folder = locate(last)) return job.claims.add("train.lora.from", last, folder->string());
    job.claims.notes.push_back(
        fmt::format("{} is not on this machine, so the adapter's shape is taken from the job", saved->place()));
  }
  job.take("train.lora.rank", {"lora_rank", "lora_r", "use_llm_lora"});
  job.take("train.lora.alpha", {"lora_alpha"}, job.tool == Tool::swift ? "32" : "");
  job.take("train.lora.targets", {"lora_target", "target_modules", "lora_target_modules"});
  job.take("train.lora.also_train", {"additional_target", "modules_to_save", "lora_modules_to_save"},
           job.flag({"resize_vocab"}) ? "embedding,head" : "");
}

/// LLaMA-Factory trains the last `trained` layers, or the first if that is negative, and the modules that are listed.
std::function<Names(const ModelShape&)> partly_frozen(TrainerJob& job) {
  const int64_t trained = count_of(job, {"freeze_trainable_layers"}, 2, -kMaxLayers);
  bool embedding = false;
  bool head = false;
  if (const Value* extra = job.known({"freeze_extra_modules"})) {
    for (const Value& item : fields::items_of(*extra)) {
      const std::size_t part = item.choice({"embed_tokens", "wte", "wpe", "lm_head", "norm", "ln_f"});
      embedding = embedding || part < 2;
      head = head || part == 3;
      // LLaMA-Factory trains every parameter whose name holds the word.
      if (part == 4) job.unmodelled.emplace_back("the norms of the frozen layers, which freeze_extra_modules trains");
    }
  }
  return [=](const ModelShape& model) {
    Names parts;
    if (!embedding && !(model.tied && head)) parts.emplace_back("embedding");
    if (!head && !(model.tied && embedding)) parts.emplace_back("head");
    const int64_t first = trained > 0 ? 0 : -trained;
    const int64_t end = trained > 0 ? model.layers - trained : model.layers;
    if (first < end) parts.push_back(fmt::format("layers {}-{}", first, end - 1));
    return parts;
  };
}

void read_frozen(TrainerJob& job, Method method) {
  const bool usual = job.tool != Tool::trainer;
  const bool vision = job.flag({"freeze_vision_tower", "freeze_vit", "freeze_backbone"}, usual);
  const bool projector = job.flag({"freeze_multi_modal_projector", "freeze_aligner", "freeze_mlp"}, usual);
  // InternVL's scripts freeze the language model and then give it adapters.
  const bool language = job.flag({"freeze_language_model", "freeze_llm"}) && (usual || method != Method::lora);
  if (method == Method::freeze && !vision) job.unmodelled.emplace_back("training of the vision tower (frozen)");
  if (method == Method::lora && !job.flag({"freeze_backbone"}, true)) {
    job.unmodelled.emplace_back("full training of the vision tower beside LoRA (it gains adapters)");
  }
  if (method == Method::lora && !projector && job.tool == Tool::swift) {
    job.unmodelled.emplace_back("adapters on the projector (frozen)");
  }
  if (method == Method::lora && !usual && !job.flag({"freeze_mlp"}, true)) {
    job.imply("train.lora.also_train", {"freeze_mlp"}, "projector");
  }
  const auto partly = method == Method::freeze ? partly_frozen(job) : std::function<Names(const ModelShape&)>();
  job.claims.derive_text("train.freeze", job.place_of({"finetuning_type", "tuner_type", "train_type"}),
                         partly ? Basis::written : Basis::by_default, [=](const Scenario& s) {
                           Names parts = partly ? partly(s.model) : Names();
                           if (s.model.vision && language) parts.emplace_back("language");
                           if (s.model.vision && (vision || partly)) parts.emplace_back("vision");
                           if (s.model.vision && projector && method != Method::lora) parts.emplace_back("projector");
                           return boost::join(parts, ",");
                         });
}

void read_samples(TrainerJob& job) {
  const bool is_factory = job.tool == Tool::llamafactory;
  if (is_factory) {
    job.take("train.seq", {"cutoff_len"}, "2048");
    job.find({"max_length"});  // of the text that it generates
  } else {
    job.take("train.seq",
             {"cutoff_len", "packing_length", "max_length", "max_seq_length", "model_max_length", "block_size"});
    job.take("train.pad_multiple", {"pad_to_multiple_of"}, "1");
  }
  const Value* stage = is_factory ? job.known({"stage"}) : nullptr;
  const bool is_neat = job.flag({"neat_packing", "use_packed_ds"});
  if (is_neat || job.flag({"packing"}, stage != nullptr && stage->scalar == "pt")) {
    job.imply("train.batching", {"neat_packing", "packing", "use_packed_ds"}, "pack");
    if (is_factory && !is_neat) job.unmodelled.emplace_back("attention across packed samples (neat_packing is off)");
    job.find({"padding_free"});
  }
  if (job.flag({"train_on_prompt"})) job.imply("train.prompt_share", {"train_on_prompt"}, "0");
}

void read_kernels(TrainerJob& job) {
  bool recomputes = job.flag({"gradient_checkpointing", "grad_checkpoint"}, job.tool == Tool::swift);
  if (job.tool == Tool::llamafactory && !job.flag({"disable_gradient_checkpointing"})) {
    if (const Value* off = job.find({"gradient_checkpointing"}); off != nullptr && !recomputes) {
      job.claims.notes.push_back(fmt::format(
          "{} is false, but LLaMA-Factory recomputes unless disable_gradient_checkpointing is true", off->place()));
    }
    recomputes = true;
  }
  job.imply("plan.recompute", {"gradient_checkpointing", "disable_gradient_checkpointing", "grad_checkpoint"},
            recomputes ? "full" : "none");
  job.take("plan.recompute_vision", {"vit_gradient_checkpointing"});
  if (const Value* attention = job.known({"flash_attn", "attn_impl", "attn_implementation"})) {
    job.claims.add("plan.flash", *attention, attention->text() != "disabled" && attention->text() != "eager");
  }
  if (job.flag({"enable_liger_kernel", "use_liger_kernel"})) {
    const Value liger = job.place_of({"enable_liger_kernel", "use_liger_kernel"});
    job.claims.add("plan.fuse_loss", liger, true);
    job.claims.add("profile.memory.fused_swiglu", liger, true);
    job.claims.add("profile.memory.hidden_copies", liger, 0);
  }
  if (const Value* size = job.known({"sequence_parallel_size"}); size != nullptr && size->integer(1, kMostCount) > 1) {
    job.claims.add("plan.cp", *size);
    job.claims.add("plan.cp_style", *size, "ulysses");
  }
}

/// With no flag, LLaMA-Factory and ms-swift take the dtype of the checkpoint, for which our default stands.
void read_precision(TrainerJob& job, bool under_deepspeed) {
  const bool is_pure = job.flag({"pure_bf16"});
  const bool bf16 = job.flag({"bf16"}) || is_pure;
  const bool fp16 = job.flag({"fp16"});
  if (bf16 && fp16) job.place_of({"fp16"}).reject("bf16 is on too; keep one");
  if (is_pure && !under_deepspeed) job.unmodelled.emplace_back("the 16-bit optimizer state of pure_bf16");
  const Value* loaded = job.known({"torch_dtype", "dtype"});
  const Names names = {"auto", "bf16", "fp16", "fp32", "bfloat16", "float16", "float32"};
  const std::size_t index = loaded == nullptr ? 0 : loaded->choice(names);
  const std::string& dtype = names[index > 3 ? index - 3 : index];
  if (dtype == "fp32") job.claims.add("load.dtype", *loaded, "fp32");
  if (bf16 || fp16) {
    job.claims.add("precision.dtype", bf16 ? job.place_of({"bf16", "pure_bf16"}) : job.place_of({"fp16"}),
                   bf16 ? "bf16" : "fp16");
  } else if (dtype != "auto" && (dtype != "fp32" || job.tool == Tool::swift)) {
    job.claims.add("precision.dtype", *loaded, dtype == "bf16" ? "bf16" : "fp16");
  } else if (job.tool == Tool::trainer || (job.tool == Tool::llamafactory && under_deepspeed)) {
    job.imply("precision.dtype", {"bf16"}, "fp32");
  }
}

void read_schedule(TrainerJob& job, bool deepspeed_schedules) {
  const Value* type = job.known({"lr_scheduler_type"});
  const std::string usual = job.tool == Tool::swift ? "cosine" : "linear";
  std::string shape = type == nullptr ? usual : type->text();
  if (shape == "constant_with_warmup") shape = "constant";
  if (shape != "constant" && shape != "linear" && shape != "cosine") {
    shape = shape.starts_with("cosine") ? "cosine" : "constant";
    job.claims.notes.push_back(fmt::format("{} is taken as {}", job.place_of({"lr_scheduler_type"}).place(), shape));
  }
  job.imply("train.lr_schedule", {"lr_scheduler_type"}, shape);
  if (const Value* most = job.find({"max_steps"}); most != nullptr && most->scalar != "-1") {
    job.claims.add("train.steps", *most);
  }
  const Value* ratio = job.known({"warmup_ratio"});
  const Value* steps = job.known({"warmup_steps"});
  const Value* warmup = steps != nullptr && steps->number(0, 1e9) > 0 ? steps : ratio;
  // The Trainer's constant schedule has no warm-up, whatever the options ask for.
  if (warmup == nullptr || (type != nullptr && type->text() == "constant" && !deepspeed_schedules)) return;
  if (warmup == steps && steps->number(0, 1e9) >= 1) return job.claims.add("train.warmup_steps", *steps);
  const double share = warmup->number(0, 1);
  job.claims.derive("train.warmup_steps", *warmup, Basis::by_default,
                    [=](const Scenario& s) { return static_cast<int64_t>(std::ceil(s.train.steps * share)); });
}

void read_optimizer(TrainerJob& job, Method method) {
  const bool is_swift = job.tool == Tool::swift;
  job.take("train.lr", {"learning_rate"}, !is_swift ? "5e-5" : method == Method::full ? "1e-5" : "1e-4");
  job.take("train.weight_decay", {"weight_decay"}, is_swift ? "0.1" : "0");
  job.take("train.eps", {"adam_epsilon"}, "1e-8");
  job.take("train.clip", {"max_grad_norm"}, "1");
  job.take("train.seed", {"seed"});
  Value betas = job.place_of({"adam_beta2", "adam_beta1"});
  betas.children = {Claims::with_text(betas, share_of(job, {"adam_beta1"}, 0.9)),
                    Claims::with_text(betas, share_of(job, {"adam_beta2"}, is_swift ? 0.95 : 0.999))};
  betas.kind = Value::Kind::list;
  betas.scalar.clear();
  job.claims.add("train.betas", betas, betas.key.empty() ? Basis::by_default : Basis::written);
  const Value* kind = job.known({"optim"});
  if (kind == nullptr || kind->text() == "adamw_torch" || kind->text() == "adamw_hf") return;
  if (kind->text().starts_with("adamw_") && kind->text().ends_with("_fused")) {
    return job.claims.add("profile.memory.optimizer_temporaries", *kind, 0);
  }
  job.unmodelled.push_back(fmt::format("the optimizer {} (taken as AdamW)", kind->shown()));
}

/// For a job without DeepSpeed. Gives whether it runs under FSDP, and not DDP.
bool read_torch_sharding(TrainerJob& job) {
  const Value nothing = job.place_of({"deepspeed"});
  job.claims.add("precision.grad_dtype", nothing, "fp32", Basis::by_default);
  job.claims.add("precision.loss_scale.rule", nothing, "pytorch", Basis::by_default);
  const Value* fsdp = job.known({"fsdp"});
  const std::string words = fsdp == nullptr ? "false" : fsdp->shown();
  const auto has = [&](const char* word) { return words.find(word) != std::string::npos; };
  if (has("false") || has("False") || has("no_shard")) {
    job.claims.add("plan.zero", nothing, 0, Basis::by_default);
    return false;
  }
  job.claims.add("plan.zero", *fsdp, has("shard_grad_op") || has("zero2") ? 2 : 3);
  job.claims.add("profile.memory.fp32_shards", *fsdp, true);
  job.claims.add("profile.memory.reduce_buffers", *fsdp, 0);
  if (has("offload") || has("hybrid")) job.unmodelled.emplace_back("FSDP's offload or hybrid sharding");
  return true;
}

/// ZeRO-3 builds the model already sharded. Otherwise the two tools load it onto the card, and a plain script loads it
/// into host memory.
void read_loading(TrainerJob& job, bool under_fsdp) {
  const bool saves_host = job.flag({"low_cpu_mem_usage"}, true);
  const bool on_card = !under_fsdp && (job.tool == Tool::swift || (job.tool == Tool::llamafactory && saves_host));
  job.claims.derive_text("load.weights", {.path = "how the job loads", .origin = job.place.origin}, Basis::by_default,
                         [=](const Scenario& s) {
                           return std::string(s.plan.zero == 3 && !under_fsdp ? "sharded" : on_card ? "card" : "host");
                         });
}

/// The batch is that of the job's own plan, so that another plan trains on the same one.
void read_batch(TrainerJob& job, const Value* total) {
  const int64_t micro = count_of(job, {"per_device_train_batch_size", "batch_size"}, job.tool == Tool::swift ? 1 : 8);
  const int64_t steps = count_of(job, {"gradient_accumulation_steps"}, job.tool == Tool::swift ? 0 : 1);
  int64_t split = 1;
  for (const char* axis : {"plan.tp", "plan.cp"}) {
    const auto claim = std::ranges::find(job.claims.claims, std::string(axis), &Claim::key);
    if (claim != job.claims.claims.end()) split *= claim->setting.integer(1, 4096);
  }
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

}  // namespace

Claims read_trainer(TrainerJob job, const Value* deepspeed) {
  refuse_other_training(job);
  const std::optional<Value> config = trainer_deepspeed(job, deepspeed);
  const Method method = method_of(job);
  job.claims.add("plan.framework", {.path = "the kind of options", .origin = job.place.origin}, "transformers",
                 Basis::by_default);
  job.take("plan.micro_batch", {"per_device_train_batch_size", "batch_size"}, job.tool == Tool::swift ? "1" : "8");
  read_model(job);
  if (method == Method::lora) read_lora(job, config.has_value());
  read_frozen(job, method);
  read_samples(job);
  read_kernels(job);
  read_precision(job, config.has_value());
  read_schedule(job, config && config->find("scheduler") != nullptr);
  read_optimizer(job, method);
  if (config) add_trainer_deepspeed(job, *config);
  read_loading(job, !config && read_torch_sharding(job));
  const Value* total = config ? config->find("train_batch_size") : nullptr;
  read_batch(job, total != nullptr && total->scalar != "auto" ? total : nullptr);
  read_trainer_rest(job);
  for (const Value& remarks : job.remarks) job.claims.add_remarks(remarks);
  job.claims.claims.insert(job.claims.claims.end(), job.launch.claims.begin(), job.launch.claims.end());
  job.claims.warn_unmodelled(job.place.origin, job.unmodelled);
  return std::move(job.claims);
}

}  // namespace shardlab::import
