// What a Trainer job trains: the whole model, some of its parts, or adapters.
#include <boost/algorithm/string.hpp>

#include "frameworks/megatron/foreign.h"
#include "frameworks/trainer/import.h"

namespace shardlab::frameworks {
namespace {

/// LLaMA-Factory trains the last `trained` layers, or the first if that is negative, and the modules that are listed.
std::function<Names(const ModelShape&)> partly_frozen(TrainerJob& job) {
  const int64_t trained = job.count({"freeze_trainable_layers"}, 2, -kMaxLayers);
  bool embedding = false;
  bool head = false;
  bool norm = false;
  std::optional<Value> every_norm;
  if (const Value* extra = job.known({"freeze_extra_modules"})) {
    for (const Value& item : items_of(*extra)) {
      const std::size_t part = item.choice({"embed_tokens", "wte", "wpe", "lm_head", "norm", "ln_f"});
      embedding = embedding || part < 2;
      head = head || part == 3;
      norm = norm || part >= 4;
      // LLaMA-Factory trains every parameter whose name holds the word.
      if (part == 4 && trained < kMaxLayers) every_norm = *extra;
    }
  }
  if (every_norm)
    job.claims.leave_out(*every_norm, Difference::more_memory, "also trains the norms of the frozen layers");
  return [=](const ModelShape& model) {
    Names parts;
    if (!embedding && !(model.tied && head)) parts.emplace_back("embedding");
    // All that a tied head has of its own is the last norm.
    if (!head && !(model.tied && (embedding || norm))) parts.emplace_back("head");
    const int64_t first = trained > 0 ? 0 : -trained;
    const int64_t end = trained > 0 ? model.layers - trained : model.layers;
    if (first < end) parts.push_back(fmt::format("layers {}-{}", first, end - 1));
    return parts;
  };
}

void respell_megatron_modules(Claims& claims) {
  for (Claim& claim : claims.claims) {
    if (!KeyPatterns("train.lora.targets train.lora.also_train").contains(claim.key)) continue;
    claim.setting = {Claims::with_text(claim.setting, adapter_targets(claim.setting)), Layer::imported_file};
  }
}

}  // namespace

Method method_of(TrainerJob& job) {
  if (job.tool == Tool::trl) return job.flag({"use_peft"}) ? Method::lora : Method::full;
  if (job.tool == Tool::trainer) {
    const bool has_rank = job.find({"lora_r", "lora_rank"}) != nullptr || job.count({"use_llm_lora"}, 0, 0) > 0;
    return job.flag({"use_peft", "use_lora", "lora_enable"}, has_rank) ? Method::lora : Method::full;
  }
  const Value* type = job.known({"finetuning_type", "tuner_type", "train_type", "sft_type"});
  if (type == nullptr && job.tool == Tool::swift && job.backend == Backend::megatron)
    return job.find({"adapters", "mcore_adapter"}) == nullptr ? Method::full : Method::lora;
  if (type == nullptr || boost::iequals(type->text(), "lora")) return Method::lora;
  if (boost::iequals(type->text(), "full")) return Method::full;
  if (boost::iequals(type->text(), "freeze") && job.tool == Tool::llamafactory) return Method::freeze;
  job.claims.leave_out(*type, Difference::other_job, fmt::format("trains with {}, and not with LoRA", type->shown()));
  return Method::lora;
}

void read_lora(TrainerJob& job, bool under_deepspeed) {
  job.imply("train.lora", {"finetuning_type", "tuner_type", "train_type", "use_peft", "use_lora"}, "true");
  // DeepSpeed casts peft's fp32 adapters to the model's dtype, unless ZeRO-3 has built the model already sharded.
  if (job.backend != Backend::megatron)
    job.claims.follow_plan("profile.memory.copies_adapter_inputs",
                           {.path = "the adapters' dtype", .origin = job.place.origin}, [=](const Scenario& s) {
                             const bool is_deepspeeds =
                                 (under_deepspeed || s.plan.zero > 0) && !s.framework.memory.fp32_shards;
                             return is_deepspeeds && s.plan.zero < 3 ? "false" : "";
                           });

  const bool usually_drops = job.tool == Tool::swift || job.tool == Tool::trl;
  const double rate = job.share({"lora_dropout"}, usually_drops ? 0.05 : 0);
  job.imply("train.lora.dropout", {"lora_dropout"}, fmt::format("{}", job.disables_dropout ? 0 : rate));
  const bool starts_anew = job.flag({"create_new_adapter"});
  if (const Value* saved = job.known({"adapter_name_or_path", "adapters"}); saved != nullptr && !starts_anew) {
    const Value last = saved->children.empty() ? items_of(*saved, ",").back() : saved->children.back();
    if (const auto folder = locate(last)) return job.claims.add("train.lora.from", last, folder->string());
    job.claims.notes.push_back(
        fmt::format("{} is not on this machine, so the adapter's shape is taken from the job", saved->place()));
  }
  job.read_rows("train.lora.*");
  if (job.backend == Backend::megatron) respell_megatron_modules(job.claims);
  constexpr KeyName kWhole = "train.lora.also_train";
  if (job.flag({"resize_vocab"}) && job.claims.find(kWhole) == nullptr)
    job.imply(kWhole, trainer_names(kWhole), "embedding,head");
}

void read_frozen(TrainerJob& job, Method method) {
  const bool usual = job.tool == Tool::llamafactory || job.tool == Tool::swift;
  const bool vision = job.flag({"freeze_vision_tower", "freeze_vit", "freeze_backbone"}, usual);
  const bool projector = job.flag({"freeze_multi_modal_projector", "freeze_aligner", "freeze_mlp"}, usual);
  // InternVL's scripts freeze the language model and then give it adapters.
  const bool language = job.flag({"freeze_language_model", "freeze_llm"}) && (usual || method != Method::lora);
  const auto trains_more = [&](const Spellings& names, const char* does) {
    job.claims.leave_out(job.place_of(names), Difference::more_memory, does);
  };
  if (method == Method::freeze && !vision) {
    trains_more({"freeze_vision_tower"}, "trains the tower, which is frozen here");
    job.claims.sizings[job.place_of({"freeze_vision_tower"}).path] = [](const Scenario& s, Unmodelled& /*setting*/) {
      return s.model.vision.has_value();
    };
  }
  if (method == Method::lora && !job.flag({"freeze_backbone"}, true)) {
    trains_more({"freeze_backbone"}, "trains the whole tower, which only gains adapters here");
  }
  if (method == Method::lora && !projector && job.tool == Tool::swift) {
    job.claims.leave_out(job.place_of({"freeze_aligner"}), Difference::other_values, "gives the projector adapters");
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

}  // namespace shardlab::frameworks
