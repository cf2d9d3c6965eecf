#include "scenario/launches.h"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "core/errors.h"

namespace shardlab {
namespace {

struct Feature {
  std::string list;              ///< of `launches` that names it
  std::string name;              ///< in that list
  std::string word;              ///< in `refuses`
  std::string text;              ///< in a note
  bool (*used_by)(const Plan&);  ///< null for LoRA, which is no part of a plan
};

/// A feature's row is its bit in a FeatureSet.
const std::vector<Feature>& features() {
  using P = const Plan&;
  using S = PipelineSchedule;
  static const std::vector<Feature> all = {
      {"zero", "0", "zero-0", "ZeRO-0", [](P p) { return p.zero == 0; }},
      {"zero", "1", "zero-1", "ZeRO-1", [](P p) { return p.zero == 1; }},
      {"zero", "2", "zero-2", "ZeRO-2", [](P p) { return p.zero == 2; }},
      {"zero", "3", "zero-3", "ZeRO-3", [](P p) { return p.zero == 3; }},
      {"axes", "tp", "tp", "tensor parallelism", [](P p) { return p.tp > 1; }},
      {"axes", "cp", "cp", "context parallelism", [](P p) { return p.cp > 1; }},
      {"axes", "ep", "ep", "expert parallelism", [](P p) { return p.ep > 1; }},
      {"axes", "pp", "pp", "a pipeline", [](P p) { return p.pp > 1; }},
      {"cp_styles", "ring", "ring", "ring attention", [](P p) { return p.cp > 1 && p.cp_style == ContextStyle::ring; }},
      {"cp_styles", "ulysses", "ulysses", "Ulysses attention",
       [](P p) { return p.cp > 1 && p.cp_style == ContextStyle::ulysses; }},
      {"schedules", "1f1b", "1f1b", "the 1F1B schedule", [](P p) { return p.pp > 1 && p.schedule == S::one_f_one_b; }},
      {"schedules", "interleaved", "interleaved", "an interleaved schedule", [](P p) { return p.vpp > 1; }},
      {"schedules", "gpipe", "gpipe", "the GPipe schedule", [](P p) { return p.pp > 1 && p.schedule == S::gpipe; }},
      {"schedules", "zero-bubble", "zero-bubble", "the zero-bubble schedule",
       [](P p) { return p.pp > 1 && p.schedule == S::zero_bubble; }},
      {"recompute", "selective", "selective", "selective recompute",
       [](P p) { return p.recompute == Recompute::selective; }},
      {"recompute", "full", "full", "full recompute", [](P p) { return p.recompute == Recompute::full; }},
      {"offload", "optimizer", "offload-optimizer", "optimizer offload", [](P p) { return p.offload.optimizer; }},
      {"offload", "weights", "offload-weights", "weight offload", [](P p) { return p.offload.weights; }},
      {"offload", "activations", "offload-activations", "activation offload",
       [](P p) { return p.offload.activations; }},
      {"options", "sp", "sp", "sequence parallelism", [](P p) { return p.sp && p.tp > 1; }},
      {"options", "overlap_tp", "overlap_tp", "overlapped tensor collectives",
       [](P p) { return p.overlap_tp && p.tp > 1; }},
      {"options", "shard_group", "shard_group", "hybrid sharding", [](P p) { return p.shard_group.has_value(); }},
      {"options", "stage_layers", "stage_layers", "chosen stage sizes", [](P p) { return !p.stage_layers.empty(); }},
      {"options", "recompute_layers", "recompute_layers", "recompute of only some layers",
       [](P p) { return p.recompute_layers.has_value(); }},
      {"options", "recompute_interval", "recompute_interval", "recompute of several layers at a time",
       [](P p) { return p.recompute_interval > 1; }},
      {"options", "flash", "flash", "flash attention", [](P p) { return p.flash; }},
      {"options", "fuse_loss", "fuse_loss", "a fused loss", [](P p) { return p.fuse_loss; }},
      {"methods", "lora", "lora", "LoRA", nullptr},
  };
  return all;
}

template <typename Test>
FeatureSet features_where(Test test) {
  FeatureSet set;
  for (std::size_t row = 0; row < features().size(); ++row) set[row] = test(features()[row]);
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

std::optional<std::string> launch_fault(const Scenario& scenario) {
  const Launches& launches = scenario.framework.launches;
  const FeatureSet used = features_where([&](const Feature& feature) {
    return feature.used_by == nullptr ? scenario.train.lora.has_value() : feature.used_by(scenario.plan);
  });
  const auto cannot = [&](const std::string& what) {
    return fmt::format("{} cannot launch {}", printable(scenario.framework.name), what);
  };
  if (const FeatureSet lacking = used & launches.lacks; lacking.any()) {
    return cannot(one_of(column(lacking, &Feature::text)));
  }
  for (const FeatureSet& refused : launches.refuses) {
    if ((used & refused) == refused) return cannot(boost::join(column(refused, &Feature::text), " with "));
  }
  return std::nullopt;
}

LoadMode load_mode_under(const Scenario& scenario, const Plan& plan) {
  const bool follows = scenario.imported.contains("load.weights") ||
                       (!scenario.stated.contains("load.weights") && scenario.framework.name == "transformers");
  if (!follows || (plan.zero == 3) == (scenario.plan.zero == 3)) return scenario.load.weights;
  return plan.zero == 3 ? LoadMode::sharded : LoadMode::card;
}

Launches read_launches(const Value& section, Launches inherited) {
  const FeatureSet all = FeatureSet().set();
  Names lists = column(all, &Feature::list);
  lists.erase(std::unique(lists.begin(), lists.end()), lists.end());
  Names keys = lists;
  keys.emplace_back("refuses");
  section.allow_only(keys);
  for (const Value& list : section.entries()) {
    if (list.kind == Value::Kind::null) list.reject("write [] for none, or remove the key");
  }

  for (const std::string& name : lists) {
    const Value* list = section.find(name);
    if (list == nullptr) continue;
    const FeatureSet members = features_where([&](const Feature& feature) { return feature.list == name; });
    inherited.lacks = (inherited.lacks | members) & ~named_in(*list, members, &Feature::name);
  }
  if (const Value* refuses = section.find("refuses")) {
    inherited.refuses.clear();
    for (const Value& combination : refuses->items()) {
      inherited.refuses.push_back(named_in(combination, all, &Feature::word));
      if (inherited.refuses.back().count() < 2) combination.reject("expected two or more features, as in [pp, zero-2]");
    }
  }
  return inherited;
}

}  // namespace shardlab
