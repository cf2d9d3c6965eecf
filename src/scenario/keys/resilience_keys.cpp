#include "scenario/keys/resilience_keys.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "scenario/keys/fields.h"

namespace shardlab {
namespace {

using fields::integer;
using fields::number;
using enum Policy;

constexpr std::size_t kMostStrategies = 64;
constexpr std::string_view kRecovery = "recovery.";

Names names_of(const std::vector<Policy>& policies) {
  Names names;
  for (const Policy policy : policies) names.emplace_back(name_of(policy));
  return names;
}

Field policies(std::vector<Policy> Recovery::*list, const std::vector<Policy>& allowed) {
  const auto set = [=](Scenario& scenario, const Setting& setting) {
    std::vector<Policy> chosen;
    for (const Value& item : one_or_many(setting)) {
      if (boost::contains(item.scalar, ",")) item.reject("a list needs its brackets, as in [a, b]");
      const bool is_for_another =
          std::ranges::count(kPolicyNames, item.scalar) > 0 && std::ranges::count(names_of(allowed), item.scalar) == 0;
      if (is_for_another)
        item.reject("that policy is for another kind of failure; expected " + one_of(names_of(allowed)));
      chosen.push_back(allowed[item.choice(names_of(allowed))]);
    }
    scenario.recovery.*list = chosen;
  };
  const auto shown = [=](const Scenario& scenario) {
    return "[" + boost::join(names_of(scenario.recovery.*list), ", ") + "]";
  };
  return {"a list of " + boost::join(names_of(allowed), ", "), set, shown};
}

Field duration(double Recovery::*member) {
  const auto set = [=](Scenario& scenario, const Setting& setting) {
    if (setting.seconds() > 1000 * 3600.0) setting.reject("expected a duration of at most 1000 h");
    scenario.recovery.*member = setting.seconds();
  };
  return {"a duration, such as 90 s or 5 min", set,
          [=](const Scenario& scenario) { return fmt::format("{} s", scenario.recovery.*member); }};
}

Field directory() {
  const auto set = [](Scenario& scenario, const Setting& setting) { scenario.checkpoint.dir = setting.file(); };
  return {"a folder", set, [](const Scenario& scenario) { return scenario.checkpoint.dir.string(); }};
}

/// A strategy's keys are those of `recovery`, read over the scenario's own.
Strategy read_strategy(const Value& map, Scenario scratch) {
  if (map.key.empty()) map.reject("a strategy must have a name");
  Names names = {"checkpoint_every"};
  for (const Key& key : resilience_keys()) {
    if (key.path.starts_with(kRecovery)) names.emplace_back(key.path.substr(kRecovery.size()));
  }
  map.allow_only(names);
  map.require_values();
  Strategy strategy{.name = map.key};
  for (const Value& entry : map.entries()) {
    const std::string path = std::string(kRecovery) + boost::to_lower_copy(entry.key);
    const auto key = std::ranges::find(resilience_keys(), path, &Key::path);
    if (key == resilience_keys().end()) {
      strategy.checkpoint_every = static_cast<int>(entry.integer(1, kMaxSteps));
    } else {
      key->set(scratch, {entry});
    }
  }
  strategy.recovery = scratch.recovery;
  return strategy;
}

std::string show_strategy(const Strategy& strategy, const Scenario& scenario) {
  Scenario scratch;
  scratch.recovery = strategy.recovery;
  Names parts;
  for (const Key& key : resilience_keys()) {
    if (!key.path.starts_with(kRecovery) || key.field.show(scratch) == key.field.show(scenario)) continue;
    parts.push_back(fmt::format("{}: {}", key.path.substr(kRecovery.size()), key.field.show(scratch)));
  }
  if (strategy.checkpoint_every) parts.push_back(fmt::format("checkpoint_every: {}", *strategy.checkpoint_every));
  return fmt::format("{}: {{{}}}", strategy.name, boost::join(parts, ", "));
}

Field strategies() {
  const auto set = [](Scenario& scenario, const Setting& setting) {
    if (setting.kind != Value::Kind::map) {
      setting.reject("expected names and their keys, such as {careful: {on_nan: [rollback]}}");
    }
    if (setting.entries().size() > kMostStrategies)
      setting.reject(fmt::format("at most {} strategies", kMostStrategies));
    scenario.strategies.clear();
    for (const Value& entry : setting.entries()) scenario.strategies.push_back(read_strategy(entry, scenario));
  };
  const auto shown = [](const Scenario& scenario) {
    Names parts;
    for (const Strategy& strategy : scenario.strategies) parts.push_back(show_strategy(strategy, scenario));
    return parts.empty() ? "" : "{" + boost::join(parts, ", ") + "}";
  };
  return {"a map from a name to keys of recovery, and checkpoint_every", set, shown};
}

using Matters = std::function<bool(const Scenario&)>;

/// Whether the scenario, or one of its strategies, has one of these policies.
Matters uses(const std::vector<Policy>& wanted) {
  return [=](const Scenario& scenario) {
    const auto has = [&](const Recovery& r) {
      return std::ranges::any_of(
          std::array{r.on_oom, r.on_nan, r.on_spike, r.on_card_loss, r.on_hang},
          [&](const auto& list) { return std::ranges::find_first_of(list, wanted) != list.end(); });
    };
    return has(scenario.recovery) || std::ranges::any_of(scenario.strategies, has, &Strategy::recovery);
  };
}

bool saves(const Scenario& scenario) {
  static const Matters reloads = uses({restart, shrink, rollback, rollback_skip_data});
  return !scenario.checkpoint.dir.empty() || reloads(scenario);
}

bool loses_cards(const Scenario& scenario) {
  return std::ranges::any_of(scenario.faults, [](const Fault& fault) {
    return fault.kind == FaultKind::card_loss || fault.kind == FaultKind::hang;
  });
}

/// A report names its default only where `matters` holds.
Key resilience_row(KeyName path, Field field, const char* help, Matters matters = {}, const char* fallback = "") {
  if (!matters) matters = [](const Scenario&) { return false; };
  return {path, std::move(field), help, {fallback}, {}, std::move(matters)};
}

std::vector<Key> make_keys() {
  using R = Recovery;
  const std::vector for_memory = {empty_cache, expandable_segments, shrink_micro_batch,
                                  recompute,   shard_more,          offload,
                                  replan,      skip_batch,          restart};
  const std::vector for_numbers = {ignore, skip,     tighten_clip,       lower_lr,
                                   rewarm, rollback, rollback_skip_data, switch_to_bf16};
  const std::vector for_cards = {restart, shrink};
  return {
      resilience_row("checkpoint.dir", directory(), "Where checkpoints go", {}, "in memory, if a policy may need one"),
      resilience_row("checkpoint.every", integer(&Checkpointing::every, 1, kMaxSteps), "Steps between checkpoints",
                     saves),
      resilience_row("checkpoint.keep", integer(&Checkpointing::keep, 1, 1'000'000),
                     "The newest checkpoints that are kept"),
      resilience_row("checkpoint.storage", fields::storage_rate(&Checkpointing::storage_bytes_per_s),
                     "The emulated rate at which the whole job writes and reads them", saves),
      resilience_row("faults", fault_list(), "What goes wrong in `run` and `drill`"),
      resilience_row("pitfalls", pitfall_list(), "Mistakes that the job makes on purpose"),
      resilience_row("recovery.on_oom", policies(&R::on_oom, for_memory),
                     "Tried in order when a card runs out of memory"),
      resilience_row("recovery.on_nan", policies(&R::on_nan, for_numbers), "Likewise on a non-finite loss or gradient"),
      resilience_row("recovery.on_spike", policies(&R::on_spike, for_numbers), "Likewise on a loss spike"),
      resilience_row("recovery.on_card_loss", policies(&R::on_card_loss, for_cards), "Likewise when a card is lost"),
      resilience_row("recovery.on_hang", policies(&R::on_hang, for_cards), "Likewise when a collective times out"),
      resilience_row("recovery.tries", integer(&R::tries, 1, 1000),
                     "Of one policy on one incident, where another try can help"),
      resilience_row("recovery.limit", integer(&R::limit, 0, 1'000'000), "Recoveries in a run"),
      resilience_row("recovery.spares", integer(&R::spares, 0, 1 << 20), "Cards that can replace lost ones"),
      resilience_row("recovery.restart", duration(&R::restart_s),
                     "To start the processes again, before any state is loaded", uses(for_cards)),
      resilience_row("recovery.timeout", duration(&R::timeout_s), "Until a collective that a card never joins fails",
                     loses_cards),
      resilience_row("recovery.spike_ratio", number(&R::spike_ratio, 1, 1e6),
                     "A loss this many times the recent median is a spike"),
      resilience_row("recovery.clip_factor", number(&R::clip_factor, 1e-6, 1), "tighten_clip scales train.clip by this",
                     uses({tighten_clip})),
      resilience_row("recovery.large_gradient", number(&R::large_gradient, 0, 1e30),
                     "tighten_clip holds while any gradient passes this", uses({tighten_clip})),
      resilience_row("recovery.lr_factor", number(&R::lr_factor, 1e-6, 1), "lower_lr scales the learning rate by this",
                     uses({lower_lr})),
      resilience_row("recovery.rewarm_steps", integer(&R::rewarm_steps, 1, kMaxSteps),
                     "Steps over which rewarm raises it again", uses({rewarm})),
      resilience_row("recovery.memory_threshold", number(&R::memory_threshold, 0, 1),
                     "The share of the budget past which memory is reported"),
      resilience_row("recovery.detect", fields::flag(&R::detect), "The detectors that read tensors", {},
                     "in the first update; in every step with a fault, a pitfall or a policy"),
      resilience_row("strategies", strategies(), "What `drill` compares"),
  };
}

}  // namespace

const std::vector<Key>& resilience_keys() {
  static const std::vector<Key> keys = make_keys();
  return keys;
}

bool is_resilience_key(const std::string& path) { return std::ranges::count(resilience_keys(), path, &Key::path) > 0; }

}  // namespace shardlab
