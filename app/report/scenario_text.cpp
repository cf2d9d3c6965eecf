#include "app/report/scenario_text.h"

#include <fmt/core.h>

#include <map>

#include "app/report/layout.h"
#include "core/units.h"
#include "scenario/document.h"

namespace shardlab::report {
namespace {

std::string recompute_text(const Plan& plan) {
  if (plan.recompute == Recompute::none) return "no recompute";
  if (plan.recompute == Recompute::selective) return "selective recompute";
  std::string text = "full recompute";
  if (plan.recompute_layers) text += " of " + counted(*plan.recompute_layers, "layer");
  if (plan.recompute_interval > 1) text += fmt::format(" in groups of {}", plan.recompute_interval);
  return text;
}

std::string title(const Scenario& scenario, int64_t parameters) {
  const Cluster& cluster = scenario.cluster;
  return fmt::format("{} ({} parameters) on {} x {}, {}\n",
                     scenario.model.name.empty() ? "model" : printable(scenario.model.name), format_count(parameters),
                     cluster.cards, printable(cluster.card.name),
                     counted(ceil_div(cluster.cards, cluster.cards_per_node), "node"));
}

}  // namespace

std::string scenario_text(const Scenario& scenario, int64_t parameters) {
  const Plan& plan = scenario.plan;
  std::string text = title(scenario, parameters);
  text += labelled(
      "plan",
      {counted(scenario.replicas(), "replica"), fmt::format("ZeRO-{}", plan.zero), recompute_text(plan),
       fmt::format("{} with {} gradients", name_of(scenario.precision.dtype), name_of(scenario.precision.grad_dtype))});
  text += labelled(
      "batch",
      {fmt::format("{} of {}", counted(scenario.train.global_batch, "sequence"), counted(scenario.train.seq, "token")),
       fmt::format("as {} of {} on each replica", counted(scenario.micro_batches(), "micro-batch", "micro-batches"),
                   plan.micro_batch)});
  for (const std::string& note : scenario.notes) text += labelled("note", {note});
  return text;
}

std::vector<AssumedDefault> defaults_behind_estimate(const Scenario& scenario) {
  std::vector<AssumedDefault> defaults = scenario.defaults;
  std::erase_if(defaults, [](const AssumedDefault& assumed) {
    const std::string& key = assumed.key;
    return key.starts_with("train.") && key != "train.seq" && key != "train.global_batch" && key != "train.clip";
  });
  return defaults;
}

std::string defaults_text(const std::vector<AssumedDefault>& defaults) {
  std::map<std::string, std::vector<std::string>> sections;
  for (const auto& [key, value] : defaults) {
    const std::size_t dot = key.find('.');
    sections[key.substr(0, dot)].push_back(key.substr(dot + 1) + "=" + value);
  }
  std::string text = defaults.empty() ? "" : "Defaults relied on:\n";
  for (const auto& [section, settings] : sections) text += labelled(section, settings);
  return text;
}

}  // namespace shardlab::report
