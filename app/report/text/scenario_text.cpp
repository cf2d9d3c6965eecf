#include "app/report/text/sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/units.h"
#include "io/document.h"
#include "scenario/keys/keys.h"
#include "scenario/keys/resilience_keys.h"
#include "scenario/plan_layers.h"
#include "scenario/plan_options.h"
#include "training/api/describe.h"

namespace shardlab::report {
namespace {

/// The keys of `train` that change time or memory, each with the keys under it.
constexpr std::array kTrainKeysThatCost = {
    "train.seq",   "train.global_batch", "train.clip",     "train.lora.rank",    "train.lora.targets",
    "train.tiles", "train.lengths",      "train.batching", "train.pad_multiple", "train.lora.double_quantize"};

/// The defaults that people mean to set, and that change an answer most when they forget to.
constexpr KeyPatterns kDecisiveDefaults =
    "cluster.card cluster.cards cluster.network_per_node plan.zero plan.micro_batch plan.recompute precision.dtype "
    "train.seq train.global_batch train.steps train.lr train.tiles train.lora.rank train.lora.targets checkpoint.every "
    "checkpoint.storage recovery.restart recovery.timeout";

std::string recompute_text(const Plan& plan) {
  if (plan.recompute == Recompute::none) return "no recompute";
  if (plan.recompute == Recompute::selective) return "selective recompute";
  std::string text = "full recompute";
  if (plan.recompute_layers)
    text += " of " + counted(*plan.recompute_layers, "layer") + (plan.pp > 1 ? " a stage" : "");
  if (plan.recompute_interval > 1) text += fmt::format(" in groups of {}", plan.recompute_interval);
  return text;
}

Names plan_items(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  Names items = {counted(scenario.replicas(), "replica"), fmt::format("ZeRO-{}", plan.zero)};
  if (plan.shard_group) items.back() += " in groups of " + counted(*plan.shard_group, "card");
  if (plan.regather_group) items.push_back("backward gathers in groups of " + counted(*plan.regather_group, "card"));
  items.push_back(recompute_text(plan));
  if (const std::string offload = value_of(scenario, "plan.offload"); offload != "[]")
    items.push_back("offload " + offload);
  std::ranges::move(option_items(plan), std::back_inserter(items));
  if (scenario.precision.moment_dtype != DType::fp32) items.emplace_back("bf16 moments");
  items.push_back(
      fmt::format("{} with {} gradients", name_of(scenario.precision.dtype), name_of(scenario.precision.grad_dtype)));
  if (!scenario.precision.master) items.emplace_back("no master weights");
  if (!scenario.precision.also_train_master) items.emplace_back("master weights for the adapters only");
  items.push_back("under " + framework_label(scenario));
  return items;
}

Names axis_items(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  Names items;
  if (plan.tp > 1) {
    items.push_back(
        fmt::format("tp {}{}{}", plan.tp, plan.sp ? " with sp" : "", plan.overlap_tp ? " (overlapped)" : ""));
  }
  if (plan.cp > 1) items.push_back(fmt::format("cp {} ({})", plan.cp, value_of(scenario, "plan.cp_style")));
  if (expert_tensor_ranks(scenario) < plan.tp) items.push_back(fmt::format("etp {}", plan.expert_tp()));
  if (plan.ep > 1) items.push_back(fmt::format("ep {}", plan.ep));
  if (const double skew = expert_skew_of(scenario); skew > 1) items.back() += fmt::format(" (skew {:.3g})", skew);
  if (plan.pp > 1 || plan.schedule != PipelineSchedule::one_f_one_b) {
    items.push_back(fmt::format("pp {}{} ({})", plan.pp, plan.vpp > 1 ? fmt::format(" x {} chunks", plan.vpp) : "",
                                value_of(scenario, "plan.schedule")));
  }
  if (!plan.stage_layers.empty()) items.push_back("layers " + value_of(scenario, "plan.stage_layers"));
  if (plan.order != kTensorFirst) items.push_back("order " + value_of(scenario, "plan.order"));
  return items;
}

/// Empty where every layer has the usual attention.
Names mixer_items(const ModelShape& model) {
  std::array<int64_t, 3> layers{};
  for (int64_t layer = 0; layer < model.layers; ++layer) ++layers.at(static_cast<std::size_t>(model.type_of(layer)));
  const Names names = {model.latent ? "latent attention" : "full attention",
                       fmt::format("a window of {}", model.window), "Gated DeltaNet"};
  Names items;
  if (model.layer_types.empty() && !model.latent && model.mtp_layers == 0) return items;
  for (std::size_t type = 0; type < layers.size(); ++type) {
    if (layers.at(type) > 0) items.push_back(fmt::format("{} with {}", layers.at(type), names[type]));
  }
  if (model.mtp_layers > 0) items.push_back(fmt::format("{} more for multi-token prediction", model.mtp_layers));
  return items;
}

Names expert_items(const Scenario& scenario) {
  const ModelShape& model = scenario.model;
  Names items = {fmt::format("{} of {} for each token", model.top_k, model.experts)};
  if (model.shared_ffn > 0) items.emplace_back("a shared one");
  const int64_t dense = model.dense_layer_count();
  if (dense > 0) items.push_back(counted(dense, "dense layer"));
  if (const double capacity = scenario.plan.expert_capacity; capacity > 0)
    items.push_back(fmt::format("tokens dropped past {:g} x the mean", capacity));
  return items;
}

}  // namespace

std::string value_of(const Scenario& scenario, const std::string& key) {
  return std::ranges::find(scenario_keys(), key, &Key::path)->field.show(scenario);
}

Names option_items(const Plan& plan) {
  Names items;
  for (const auto& [layers, name] : {std::pair{plan.recompute_mlp, "MLP recomputed"},
                                     {plan.recompute_activation, "activation recomputed"},
                                     {plan.recompute_norm, "norms recomputed"},
                                     {plan.swap_attention, "attention swapped"}}) {
    if (layers > 0) items.push_back(name + (layers == kEveryLayer ? "" : " in " + counted(layers, "layer")));
  }
  for (const auto& [is_on, name] : {std::pair{recomputes_in_advance(plan), "recompute in advance"},
                                    {plan.reuse_fp32_param, "reused fp32 params"},
                                    {plan.loss_chunk > 0, "chunked loss"},
                                    {plan.update_in_backward, "update in the backward pass"},
                                    {plan.fuse_accumulation, "fused accumulation"},
                                    {plan.overlap_ep && plan.ep > 1, "all-to-alls overlapped"},
                                    {overlaps_micro_batches(plan), "micro-batches overlapped"},
                                    {plan.defer_weight_gradients, "weight gradients deferred"},
                                    {plan.recompute_experts == ExpertRecompute::level0, "experts recomputed at level0"},
                                    {plan.recompute_experts == ExpertRecompute::level1, "experts recomputed at level1"},
                                    {plan.recompute_experts == ExpertRecompute::all, "experts recomputed"},
                                    {plan.recompute_latent == LatentRecompute::up, "latents expanded again"},
                                    {plan.recompute_latent == LatentRecompute::all, "latent attention recomputed"}}) {
    if (is_on) items.emplace_back(name);
  }
  return items;
}

std::string framework_label(const Scenario& scenario) {
  return printable(scenario.framework.name) + (scenario.framework.is_ideal ? " (ideal)" : "");
}

std::string framework_remark(const Scenario& scenario) {
  const Framework& framework = scenario.framework;
  if (framework.is_ideal) {
    return printable(framework.name) +
           " is an ideal framework: a real one is slower, and needs more memory. --framework names one.";
  }
  if (framework.is_named) return "";
  return fmt::format(
      "No framework is named, so it is {}, the usual one for this job on this card. --framework names another.",
      framework.name);
}

std::string unmodelled_lines(const Scenario& scenario) {
  std::string text;
  for (const std::string& sentence : unmodelled_sentences(scenario)) text += paragraph(sentence, "  unmodelled  ");
  return text;
}

std::string cluster_text(const Cluster& cluster) {
  Names links;
  if (!cluster.card_links) links.emplace_back("PCIe only inside a node");
  if (cluster.oversubscription > 1)
    links.push_back(fmt::format("network oversubscribed {:g}:1", cluster.oversubscription));
  if (cluster.algorithm) links.push_back(fmt::format("{} forced", name_of(*cluster.algorithm)));
  return fmt::format("{} x {}, {}\n{}", cluster.cards, printable(cluster.card.name),
                     counted(ceil_div(cluster.cards, cluster.cards_per_node), "node"), labelled("links", links));
}

std::string scenario_text(const Scenario& scenario, const Estimate& estimate) {
  const Plan& plan = scenario.plan;
  const ModelShape& model = scenario.model;
  std::string text = fmt::format("{} ({} parameters) on {}", model.name.empty() ? "model" : printable(model.name),
                                 format_count(estimate.parameters), cluster_text(scenario.cluster));
  if (const Names mixers = mixer_items(model); !mixers.empty()) text += labelled("layers", mixers);
  if (model.experts > 0) text += labelled("experts", expert_items(scenario));
  text += labelled("method", method_items(scenario)) + trained_parts_lines(scenario);
  if (scenario.train.lora || !names_of(scenario.train.freeze).empty()) {
    const double share = static_cast<double>(estimate.trainable_parameters) / static_cast<double>(estimate.parameters);
    text += labelled("trainable", {format_count(estimate.trainable_parameters) + " parameters",
                                   fmt::format("{:.3g}% of the model's", 100 * share)});
  }
  text += labelled("plan", plan_items(scenario)) + labelled("axes", axis_items(scenario));
  text += labelled("batch",
                   {fmt::format("{} of {}{}", examples_text(scenario.train, scenario.train.global_batch),
                                scenario.train.is_ragged() ? "up to " : "", counted(scenario.train.seq, "token")),
                    fmt::format("as {} of {} on each replica",
                                counted(scenario.micro_batches(), "micro-batch", "micro-batches"), plan.micro_batch)});
  text += samples_lines(scenario.train);
  text += labelled("pitfalls",
                   mapped(scenario.pitfalls, [](const Pitfall& each) { return std::string(name_of(each.kind)); }));
  for (const std::string& note : scenario.notes) text += labelled("note", {note});
  return text + unmodelled_lines(scenario);
}

Names healthy_step_notes(const Scenario& scenario) {
  const bool has_any = !scenario.faults.empty() || scenario.recovery.has_policies() || !scenario.strategies.empty() ||
                       !scenario.checkpoint.dir.empty();
  return has_any ? Names{"faults, recovery and checkpoints have no effect here; `run` and `drill` act on them"}
                 : Names{};
}

Names notes_on_estimate(const Scenario& scenario) { return chained(scenario.notes, healthy_step_notes(scenario)); }

std::vector<AssumedDefault> defaults_behind_estimate(const Scenario& scenario) {
  std::vector<AssumedDefault> defaults = scenario.defaults;
  std::erase_if(defaults, [](const AssumedDefault& assumed) {
    const std::string& key = assumed.key;
    if (is_resilience_key(key)) return true;
    return key.starts_with("train.") &&
           std::ranges::none_of(kTrainKeysThatCost, [&](std::string_view costly) { return key.starts_with(costly); });
  });
  return defaults;
}

std::string defaults_text(const std::vector<AssumedDefault>& defaults, Verbosity verbosity) {
  std::map<std::string, std::vector<std::string>> sections;
  int unlisted = 0;
  for (const auto& [key, value] : defaults) {
    if (const auto name = KeyName::parse(key);
        verbosity == Verbosity::brief && name && !kDecisiveDefaults.contains(*name)) {
      ++unlisted;
      continue;
    }
    const std::size_t dot = key.find('.');
    sections[key.substr(0, dot)].push_back(key.substr(dot + 1) + "=" + value);
  }
  if (sections.empty())
    return unlisted == 0 ? "" : fmt::format("--verbose lists {} relied on.\n", counted(unlisted, "minor default"));
  std::string text =
      unlisted == 0 ? "Defaults relied on:\n" : fmt::format("Defaults relied on (--verbose adds {}):\n", unlisted);
  for (const auto& [section, settings] : sections) text += labelled(section, settings);
  return text;
}

}  // namespace shardlab::report
