#include "training/predict/remedies.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/errors.h"
#include "core/units.h"
#include "scenario/load.h"
#include "training/compile/compile.h"
#include "training/predict/memory_replay.h"
#include "training/predict/timeline.h"

namespace shardlab {
namespace {

constexpr std::size_t kRemediesShown = 4;
constexpr int kMostCardDoublings = 8;

struct Change {
  std::string setting;
  std::function<void(Scenario&)> apply;
};

/// Other values of one key, the one that saves the most last.
using Lever = std::vector<Change>;

Lever zero_lever(const Plan& plan) {
  Lever lever;
  for (int stage = plan.zero + 1; stage <= 3; ++stage) {
    lever.push_back({fmt::format("plan.zero={}", stage), [=](Scenario& job) { job.plan.zero = stage; }});
  }
  return lever;
}

int most_stage_layers(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  return plan.stage_layers.empty() ? static_cast<int>(ceil_div(scenario.model.layers, plan.pp))
                                   : std::ranges::max(plan.stage_layers);
}

Lever recompute_lever(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  Lever lever;
  if (plan.recompute == Recompute::none && !plan.flash) {
    lever.push_back({"plan.recompute=selective", [](Scenario& job) { job.plan.recompute = Recompute::selective; }});
  }
  if (plan.recompute != Recompute::full) {
    lever.push_back({"plan.recompute=full", [](Scenario& job) { job.plan.recompute = Recompute::full; }});
  }
  if (const auto all = most_stage_layers(scenario); plan.recompute_layers.value_or(all) < all) {
    lever.push_back(
        {fmt::format("plan.recompute_layers={}", all), [=](Scenario& job) { job.plan.recompute_layers = all; }});
  }
  return lever;
}

Lever micro_batch_lever(const Plan& plan) {
  Lever lever;
  for (int size = plan.micro_batch / 2; size >= 1; --size) {
    if (plan.micro_batch % size != 0 || (lever.size() >= 2 && size > 1)) continue;
    lever.push_back({fmt::format("plan.micro_batch={}", size), [=](Scenario& job) { job.plan.micro_batch = size; }});
  }
  return lever;
}

std::vector<Lever> levers_for(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  std::vector<Lever> levers = {zero_lever(plan), recompute_lever(scenario), micro_batch_lever(plan)};
  const auto offer = [&](bool helps, Change change) {
    if (helps) levers.push_back({std::move(change)});
  };
  offer(!plan.flash, {"plan.flash=true", [](Scenario& job) { job.plan.flash = true; }});
  offer(!plan.fuse, {"plan.fuse=true", [](Scenario& job) { job.plan.fuse = true; }});
  offer(!plan.fuse_loss, {"plan.fuse_loss=true", [](Scenario& job) { job.plan.fuse_loss = true; }});
  offer(plan.tp > 1 && !plan.sp && scenario.train.seq / plan.cp % plan.tp == 0,
        {"plan.sp=true", [](Scenario& job) { job.plan.sp = true; }});
  offer(plan.schedule == PipelineSchedule::gpipe,
        {"plan.schedule=1f1b", [](Scenario& job) { job.plan.schedule = PipelineSchedule::one_f_one_b; }});
  const int copies = scenario.replicas() * plan.cp;
  offer(plan.shard_group.value_or(copies) < copies,
        {fmt::format("plan.shard_group={}", copies), [=](Scenario& job) { job.plan.shard_group = copies; }});
  offer(plan.recompute_interval > 1,
        {"plan.recompute_interval=1", [](Scenario& job) { job.plan.recompute_interval = 1; }});
  offer(scenario.cluster.allocator == AllocatorKind::caching,
        {"cluster.allocator=expandable", [](Scenario& job) { job.cluster.allocator = AllocatorKind::expandable; }});
  std::erase_if(levers, [](const Lever& lever) { return lever.empty(); });
  return levers;
}

using Changes = std::vector<const Change*>;

/// Nothing if the changed scenario is invalid or does not fit.
std::optional<Remedy> check(Scenario scenario, const Changes& changes) {
  Remedy remedy;
  for (const Change* change : changes) {
    change->apply(scenario);
    remedy.settings.push_back(change->setting);
  }
  try {
    validate(scenario);
  } catch (const InputError&) {
    return std::nullopt;
  }
  const Program program = compile(scenario);
  MemoryReplay replay(program, scenario.cluster);
  if (replay.reach_steady_state()) return std::nullopt;
  remedy.peak_reserved_bytes = replay.summary().peak_reserved;
  remedy.step_s = time_step(program, Links(program, scenario.cluster)).step_s;
  return remedy;
}

/// Tries every way to add `more` changes from the levers at `first` and after.
void try_combinations(const Scenario& scenario, const std::vector<Lever>& levers, std::size_t first, std::size_t more,
                      Changes& chosen, std::vector<Remedy>& found) {
  if (more == 0) {
    if (auto remedy = check(scenario, chosen)) found.push_back(std::move(*remedy));
    return;
  }
  for (std::size_t lever = first; lever < levers.size(); ++lever) {
    for (const Change& change : levers[lever]) {
      chosen.push_back(&change);
      try_combinations(scenario, levers, lever + 1, more - 1, chosen, found);
      chosen.pop_back();
    }
  }
}

bool fits_at_best(const Scenario& scenario, const std::vector<Lever>& levers, Changes chosen) {
  for (const Lever& lever : levers) chosen.push_back(&lever.back());
  return check(scenario, chosen).has_value();
}

std::vector<Remedy> smallest_remedies(const Scenario& scenario, const std::vector<Lever>& levers, Changes chosen) {
  std::vector<Remedy> found;
  for (std::size_t more = chosen.empty() ? 1 : 0; found.empty() && more <= levers.size(); ++more) {
    try_combinations(scenario, levers, 0, more, chosen, found);
  }
  std::ranges::stable_sort(found, {}, &Remedy::step_s);
  found.resize(std::min(found.size(), kRemediesShown));
  return found;
}

}  // namespace

std::vector<Remedy> find_remedies(const Scenario& scenario) {
  const std::vector<Lever> levers = levers_for(scenario);
  if (fits_at_best(scenario, levers, {})) return smallest_remedies(scenario, levers, {});

  if (Offload offload = scenario.plan.offload; !offload.optimizer) {
    offload.optimizer = true;
    const Change to_host{fmt::format("plan.offload=[optimizer{}{}]", offload.weights ? ",weights" : "",
                                     offload.activations ? ",activations" : ""),
                         [=](Scenario& job) { job.plan.offload = offload; }};
    if (fits_at_best(scenario, levers, {&to_host})) return smallest_remedies(scenario, levers, {&to_host});
  }
  for (int doublings = 1; doublings <= kMostCardDoublings; ++doublings) {
    const int cards = scenario.cluster.cards << doublings;
    // The default batch grows with the cards, so it is stated. It grows only where a card would have no sample.
    const int64_t batch = std::lcm(scenario.train.global_batch, int64_t{scenario.replicas()} << doublings);
    const Change more_cards{fmt::format("cluster.cards={}", cards), [=](Scenario& job) { job.cluster.cards = cards; }};
    const Change stated_batch{fmt::format("train.global_batch={}", batch),
                              [=](Scenario& job) { job.train.global_batch = batch; }};
    const Changes chosen = {&more_cards, &stated_batch};
    if (fits_at_best(scenario, levers, chosen)) return smallest_remedies(scenario, levers, chosen);
  }
  return {};
}

}  // namespace shardlab
