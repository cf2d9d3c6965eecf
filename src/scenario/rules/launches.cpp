#include "scenario/rules/launches.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <map>
#include <numeric>

#include "core/errors.h"
#include "scenario/plan_layers.h"
#include "scenario/plan_options.h"

namespace shardlab {
namespace {

struct Feature {
  std::string list;  ///< of `launches` that names it
  std::string name;  ///< in that list
  std::string word;  ///< in `refuses`
  std::string text;  ///< in a note
  bool (*used_by)(const Scenario&);
};

/// A feature's row is its bit in a FeatureSet.
const std::vector<Feature>& features() {
  using J = const Scenario&;
  using S = PipelineSchedule;
  static const std::vector<Feature> all = {
      {"zero", "0", "zero-0", "ZeRO-0", [](J job) { return job.plan.zero == 0; }},
      {"zero", "1", "zero-1", "ZeRO-1", [](J job) { return job.plan.zero == 1; }},
      {"zero", "2", "zero-2", "ZeRO-2", [](J job) { return job.plan.zero == 2; }},
      {"zero", "3", "zero-3", "ZeRO-3", [](J job) { return job.plan.zero == 3; }},
      {"axes", "tp", "tp", "tensor parallelism", [](J job) { return job.plan.tp > 1; }},
      {"axes", "cp", "cp", "context parallelism", [](J job) { return job.plan.cp > 1; }},
      {"axes", "ep", "ep", "expert parallelism", [](J job) { return job.plan.ep > 1; }},
      {"axes", "pp", "pp", "a pipeline", [](J job) { return job.plan.pp > 1; }},
      {"cp_styles", "ring", "ring", "ring attention",
       [](J job) { return job.plan.cp > 1 && job.plan.cp_style == ContextStyle::ring; }},
      {"cp_styles", "ulysses", "ulysses", "Ulysses attention",
       [](J job) { return job.plan.cp > 1 && job.plan.cp_style == ContextStyle::ulysses; }},
      {"schedules", "1f1b", "1f1b", "the 1F1B schedule",
       [](J job) { return job.plan.pp > 1 && job.plan.schedule == S::one_f_one_b; }},
      {"schedules", "interleaved", "interleaved", "an interleaved schedule", [](J job) { return job.plan.vpp > 1; }},
      {"schedules", "gpipe", "gpipe", "the GPipe schedule",
       [](J job) { return job.plan.pp > 1 && job.plan.schedule == S::gpipe; }},
      {"schedules", "zero-bubble", "zero-bubble", "the zero-bubble schedule",
       [](J job) { return job.plan.pp > 1 && job.plan.schedule == S::zero_bubble; }},
      {"schedules", "dualpipev", "dualpipev", "the DualPipeV schedule",
       [](J job) { return job.plan.pp > 1 && job.plan.schedule == S::dualpipev; }},
      {"recompute", "selective", "selective", "selective recompute",
       [](J job) { return job.plan.recompute == Recompute::selective; }},
      {"recompute", "full", "full", "full recompute", [](J job) { return job.plan.recompute == Recompute::full; }},
      {"offload", "optimizer", "offload-optimizer", "optimizer offload",
       [](J job) { return job.plan.offload.optimizer; }},
      {"offload", "weights", "offload-weights", "weight offload", [](J job) { return job.plan.offload.weights; }},
      {"offload", "activations", "offload-activations", "activation offload",
       [](J job) { return job.plan.offload.activations; }},
      {"options", "sp", "sp", "sequence parallelism", [](J job) { return job.plan.sp && job.plan.tp > 1; }},
      {"options", "overlap_tp", "overlap_tp", "overlapped tensor collectives",
       [](J job) { return job.plan.overlap_tp && job.plan.tp > 1; }},
      {"options", "shard_group", "shard_group", "hybrid sharding",
       [](J job) { return job.plan.shard_group.has_value(); }},
      {"options", "stage_layers", "stage_layers", "chosen stage sizes",
       [](J job) { return !job.plan.stage_layers.empty(); }},
      {"options", "recompute_layers", "recompute_layers", "recompute of only some layers",
       [](J job) { return job.plan.recompute_layers.has_value(); }},
      {"options", "recompute_interval", "recompute_interval", "recompute of several layers at a time",
       [](J job) { return job.plan.recompute_interval > 1; }},
      {"options", "flash", "flash", "flash attention", [](J job) { return job.plan.flash; }},
      {"options", "fuse_loss", "fuse_loss", "a fused loss", [](J job) { return job.plan.fuse_loss; }},
      {"extras", "hybrid", "hybrid", "hybrid context parallelism",
       [](J job) { return job.plan.cp > 1 && job.plan.cp_style == ContextStyle::hybrid; }},
      {"extras", "allgather", "allgather", "context parallelism by a gather",
       [](J job) { return gathers_keys(job.plan); }},
      {"extras", "cp_window", "cp_window", "a double ring",
       [](J job) { return has_ring(job.plan) && job.plan.cp_window > 1; }},
      {"extras", "overlap_pieces", "overlap_pieces", "a tensor overlap of separate kernels",
       [](J job) { return job.plan.overlap_tp && job.plan.tp > 1 && job.plan.overlap_pieces; }},
      {"extras", "fuse_accumulation", "fuse_accumulation", "fused gradient accumulation",
       [](J job) { return job.plan.fuse_accumulation; }},
      {"extras", "reuse_fp32_param", "reuse_fp32_param", "reused fp32 parameters",
       [](J job) { return job.plan.reuse_fp32_param; }},
      {"extras", "bf16_moments", "bf16_moments", "bf16 moments beside master weights",
       [](J job) { return job.precision.master && job.precision.moment_dtype != DType::fp32; }},
      {"extras", "loss_chunk", "loss_chunk", "a chunked loss", [](J job) { return job.plan.loss_chunk > 0; }},
      {"extras", "recompute_activation", "recompute_activation", "recompute of the activation function",
       [](J job) { return job.plan.recompute_activation > 0; }},
      {"extras", "recompute_norm", "recompute_norm", "recompute of the norms",
       [](J job) { return job.plan.recompute_norm > 0; }},
      {"extras", "swap_attention", "swap_attention", "swapped attention or recompute of the MLP",
       [](J job) { return job.plan.swap_attention > 0 || job.plan.recompute_mlp > 0; }},
      {"extras", "recompute_by_stage", "recompute_by_stage", "a count of recomputed layers for each stage",
       [](J job) { return recomputes_by_stage(job.plan); }},
      {"extras", "recompute_in_advance", "recompute_in_advance", "recompute in advance",
       [](J job) { return job.plan.recompute_in_advance; }},
      {"extras", "etp", "etp", "experts that another count of cards than tp splits",
       [](J job) { return job.model.experts > 0 && job.plan.expert_tp() != job.plan.tp; }},
      {"extras", "deepep", "deepep", "DeepEP",
       [](J job) { return job.plan.ep > 1 && job.plan.dispatcher == Dispatcher::deepep; }},
      {"extras", "expert_capacity", "expert_capacity", "a capacity for each expert",
       [](J job) { return job.model.experts > 0 && job.plan.expert_capacity > 0; }},
      {"extras", "overlap_ep", "overlap_ep", "all-to-alls beside the experts' own work",
       [](J job) { return job.model.experts > 0 && job.plan.overlap_ep; }},
      {"extras", "overlap_micro_batches", "overlap_micro_batches", "all-to-alls beside another micro-batch",
       [](J job) { return job.model.experts > 0 && job.plan.overlap_micro_batches; }},
      {"extras", "recompute_experts", "recompute_experts", "recompute of the experts alone",
       [](J job) { return job.model.experts > 0 && job.plan.recompute_experts != ExpertRecompute::none; }},
      {"extras", "recompute_latent", "recompute_latent", "recompute of latent attention's projections",
       [](J job) { return job.model.latent && job.plan.recompute_latent != LatentRecompute::none; }},
      {"methods", "lora", "lora", "LoRA", [](J job) { return job.train.lora.has_value(); }},
      {"objectives", "dpo", "dpo", "DPO", [](J job) { return job.train.objective == ObjectiveKind::dpo; }},
      {"objectives", "orpo", "orpo", "ORPO", [](J job) { return job.train.objective == ObjectiveKind::orpo; }},
      {"objectives", "simpo", "simpo", "SimPO", [](J job) { return job.train.objective == ObjectiveKind::simpo; }},
      {"objectives", "reward", "reward", "a reward model",
       [](J job) { return job.train.objective == ObjectiveKind::reward; }},
      {"optimizers", "muon", "muon", "Muon", [](J job) { return job.train.optimizer == OptimizerKind::muon; }},
      {"optimizers", "adamw_8bit", "adamw_8bit", "8-bit Adam",
       [](J job) { return job.train.optimizer == OptimizerKind::adamw_8bit; }},
      {"optimizers", "update_in_backward", "update_in_backward", "an update within the backward pass",
       [](J job) { return job.plan.update_in_backward; }},
      {"formats", "qlora4", "qlora4", "4-bit frozen weights",
       [](J job) { return job.train.is_quantized() && job.train.lora->quantization != Quantization::int8; }},
      {"formats", "qlora8", "qlora8", "8-bit frozen weights",
       [](J job) { return quantization_of(job.train) == Quantization::int8; }},
      {"formats", "fp8", "fp8", "fp8 GEMMs", [](J job) { return job.precision.fp8.is_on; }},
      {"precision", "no_master", "no_master", "16-bit training without master weights",
       [](J job) { return !job.precision.master && job.precision.dtype != DType::fp32; }},
  };
  return all;
}

template <typename Test>
FeatureSet features_where(Test test) {
  FeatureSet set;
  for (std::size_t row = 0; const Feature& feature : features()) {
    if (test(feature)) set[row] = true;
    ++row;
  }
  return set;
}

Names column(const FeatureSet& set, std::string Feature::*member) {
  Names names;
  for (std::size_t row = 0; row < features().size(); ++row) {
    if (set[row]) names.push_back(features()[row].*member);
  }
  return names;
}

/// Those of `among` that a list names, as `member` spells them.
FeatureSet named_in(const Value& list, const FeatureSet& among, std::string Feature::*member) {
  const Names names = column(among, member);
  FeatureSet named;
  for (const Value& item : list.items()) {
    const std::string& name = names[item.choice(names)];
    named |= among & features_where([&](const Feature& feature) { return feature.*member == name; });
  }
  return named;
}

}  // namespace

/// The rules are those of hparams/parser.py in LLaMA-Factory.
std::optional<std::string> trainer_launch_fault(const Scenario& scenario, bool leaves_ddp) {
  const bool under_deepspeed = leaves_ddp && !scenario.framework.memory.fp32_shards;
  const auto is_on = [&](const char* option) { return scenario.switches.contains(option); };
  const bool is_zero3 = under_deepspeed && scenario.plan.zero == 3;
  const bool is_spread = scenario.cluster.cards > 1;
  const Quantization format = quantization_of(scenario.train);
  // Only bitsandbytes' 4-bit weights can pass for floats, which is all that ZeRO-3 and FSDP cut.
  if (scenario.plan.zero == 3 && (format == Quantization::int8 || format == Quantization::int4))
    return fmt::format("{} weights with ZeRO-3", name_of(format));
  if (scenario.train.optimizer == OptimizerKind::muon && is_on("use_muon") && under_deepspeed && scenario.plan.zero > 0)
    return "use_muon with ZeRO, whose flat slices are no matrices";
  for (const auto& [option, conflicts, what] : {std::tuple{"use_galore", under_deepspeed, "DeepSpeed"},
                                                {"use_apollo", under_deepspeed, "DeepSpeed"},
                                                {"galore_layerwise", is_spread && is_on("use_galore"), "several cards"},
                                                {"apollo_layerwise", is_spread && is_on("use_apollo"), "several cards"},
                                                {"use_badam", is_spread && !is_zero3, "a stage below ZeRO-3"},
                                                {"use_unsloth", is_zero3, "ZeRO-3"},
                                                {"pissa_init", is_zero3 && scenario.train.lora, "ZeRO-3"},
                                                {"predict_with_generate", is_zero3, "ZeRO-3"}}) {
    if (conflicts && is_on(option)) return fmt::format("{} with {}", option, what);
  }
  return std::nullopt;
}

std::optional<std::string> launch_obstacle(const Scenario& scenario, const Launches& launches) {
  // A search asks millions of times, and most features matter to no rule of this framework.
  FeatureSet used = std::reduce(launches.refuses.begin(), launches.refuses.end(), launches.lacks, std::bit_or{});
  for (std::size_t row = 0; const Feature& feature : features()) {
    if (used[row] && !feature.used_by(scenario)) used[row] = false;
    ++row;
  }
  const bool has_own_checks = scenario.switches.contains(kOwnChecks);
  static const FeatureSet objectives_and_methods =
      features_where([](const Feature& feature) { return feature.list == "objectives" || feature.list == "methods"; });
  const FeatureSet its_own = has_own_checks ? objectives_and_methods : FeatureSet();
  if (const FeatureSet lacking = used & launches.lacks & ~its_own; lacking.any())
    return one_of(column(lacking, &Feature::text));
  for (const FeatureSet& refused : launches.refuses) {
    if ((used & refused) == refused) return boost::join(column(refused, &Feature::text), " with ");
  }
  // torch_npu's NPUAllocatorConfig.cpp stops at this pair, whatever runs above it.
  const Cluster& cluster = scenario.cluster;
  if (cluster.ascend && cluster.allocator == AllocatorKind::expandable && cluster.max_split_mib) {
    return "expandable segments with max_split_size_mb on Ascend";
  }
  if (launches.checks == ArgumentChecks::none || has_own_checks) return std::nullopt;
  if (launches.checks == ArgumentChecks::trainer) return trainer_launch_fault(scenario, outgrows_ddp(scenario.plan));
  return megatron_launch_fault(scenario, launches.checks == ArgumentChecks::mindspeed);
}

std::optional<std::string> launch_fault(const Scenario& scenario) {
  const std::optional<std::string> obstacle = launch_obstacle(scenario, scenario.framework.launches);
  if (!obstacle) return std::nullopt;
  return fmt::format("{} cannot launch {}", printable(scenario.framework.name), *obstacle);
}

bool adds_no_launch_fault(const Scenario& original, const Scenario& changed) {
  const std::optional<std::string> fault = launch_fault(changed);
  return !fault || fault == launch_fault(original);
}

std::optional<std::string> lacking_extras(const Scenario& scenario, const Framework& framework) {
  const FeatureSet lacking = framework.launches.lacks & features_where([&](const Feature& feature) {
                               return feature.list == "extras" && feature.used_by(scenario);
                             });
  return lacking.any() ? std::optional(one_of(column(lacking, &Feature::text))) : std::nullopt;
}

bool offers_extra(const Framework& framework, std::string_view name) {
  static const auto rows = [] {
    std::map<std::string_view, std::size_t> by_name;
    for (std::size_t row = 0; const Feature& feature : features()) by_name[feature.name] = row++;
    return by_name;
  }();
  const auto row = rows.find(name);
  ensure(row != rows.end(), "no feature is called {}", name);
  return framework.launches.extras[row->second];
}

Launches read_launches(const Value& section, Launches inherited) {
  const FeatureSet all = FeatureSet().set();
  Names lists = column(all, &Feature::list);
  lists.erase(std::unique(lists.begin(), lists.end()), lists.end());
  Names keys = lists;
  keys.insert(keys.end(), {"refuses", "checks"});
  section.allow_only(keys);
  for (const Value& list : section.entries()) {
    if (list.kind == Value::Kind::null) list.reject("write [] for none, or remove the key");
  }

  for (const std::string& name : lists) {
    const Value* list = section.find(name);
    if (list == nullptr) continue;
    const FeatureSet members = features_where([&](const Feature& feature) { return feature.list == name; });
    inherited.lacks = (inherited.lacks | members) & ~named_in(*list, members, &Feature::name);
    if (name == "extras") inherited.extras = members & ~inherited.lacks;
  }
  if (const Value* refuses = section.find("refuses")) {
    inherited.refuses.clear();
    for (const Value& combination : refuses->items()) {
      inherited.refuses.push_back(named_in(combination, all, &Feature::word));
      if (inherited.refuses.back().count() < 2) combination.reject("expected two or more features, as in [pp, zero-2]");
    }
  }
  if (const Value* checks = section.find("checks")) {
    inherited.checks = static_cast<ArgumentChecks>(checks->choice({"none", "megatron", "mindspeed", "trainer"}));
  }
  return inherited;
}

}  // namespace shardlab
