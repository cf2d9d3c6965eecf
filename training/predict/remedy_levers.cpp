#include "training/predict/remedy_levers.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "scenario/plan_change.h"
#include "scenario/plan_layers.h"
#include "scenario/rules/launches.h"
#include "scenario/wider_layouts.h"

namespace shardlab {
namespace {

/// As --set does, so that it no longer follows the plan.
void state_loading(Scenario& job, LoadMode mode) {
  const std::string key = "load.weights";
  std::erase_if(job.plan_followers, [&](const PlanFollower& follower) { return follower.key == key; });
  job.imported.erase(key);
  job.stated.insert(key);
  job.load.weights = mode;
}

/// A stage that cannot be launched may give way to a lower one.
Lever zero_lever(const Scenario& scenario) {
  Lever lever;
  for (int stage = launch_fault(scenario) ? 0 : scenario.plan.zero; stage <= 3; ++stage) {
    if (stage == scenario.plan.zero) continue;
    lever.push_back({{fmt::format("plan.zero={}", stage)}, [=](Scenario& job) { job.plan.zero = stage; }});
  }
  return lever;
}

Lever recompute_lever(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  Lever lever;
  if (plan.recompute == Recompute::none && !plan.flash) {
    lever.push_back({{"plan.recompute=selective"}, [](Scenario& job) { job.plan.recompute = Recompute::selective; }});
  }
  if (plan.recompute != Recompute::full) {
    lever.push_back({{"plan.recompute=full"}, [](Scenario& job) { job.plan.recompute = Recompute::full; }});
  }
  const int all = std::ranges::max(layers_by_stage(plan, scenario.model.layers));
  if (plan.recompute_layers.value_or(all) < all) {
    lever.push_back(
        {{fmt::format("plan.recompute_layers={}", all)}, [=](Scenario& job) { job.plan.recompute_layers = all; }});
  }
  return lever;
}

Lever micro_batch_lever(const Plan& plan) {
  Lever lever;
  for (int size = plan.micro_batch / 2; size >= 1; --size) {
    if (plan.micro_batch % size != 0 || (lever.size() >= 2 && size > 1)) continue;
    lever.push_back({{fmt::format("plan.micro_batch={}", size)}, [=](Scenario& job) { job.plan.micro_batch = size; }});
  }
  return lever;
}

}  // namespace

std::vector<Lever> levers_for(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  std::vector<Lever> levers = {zero_lever(scenario), recompute_lever(scenario), micro_batch_lever(plan)};
  const auto offer = [&](bool helps, Change change) {
    if (helps) levers.push_back({std::move(change)});
  };
  // The Trainer shards the weights as it loads them only under ZeRO-3.
  const bool loads_whole = loading_follows_zero(scenario) && plan.zero < 3;
  offer(!loads_whole && scenario.load.weights != LoadMode::sharded,
        {{"load.weights=sharded"}, [](Scenario& job) { state_loading(job, LoadMode::sharded); }});
  offer(loads_whole && scenario.load.weights == LoadMode::card,
        {{"load.weights=host"}, [](Scenario& job) { state_loading(job, LoadMode::host); }});
  offer(scenario.model.vision && !scenario.train.freeze.vision && !recomputes_tower(plan),
        {{"plan.recompute_vision=true"}, [](Scenario& job) { job.plan.recompute_vision = true; }});
  offer(!plan.flash, {{"plan.flash=true"}, [](Scenario& job) { job.plan.flash = true; }});
  offer(!plan.fuse, {{"plan.fuse=true"}, [](Scenario& job) { job.plan.fuse = true; }});
  offer(!plan.fuse_loss, {{"plan.fuse_loss=true"}, [](Scenario& job) { job.plan.fuse_loss = true; }});
  offer(!plan.fuse_update, {{"plan.fuse_update=true"}, [](Scenario& job) { job.plan.fuse_update = true; }});
  offer(plan.tp > 1 && !plan.sp && scenario.train.seq / plan.cp % plan.tp == 0,
        {{"plan.sp=true"}, [](Scenario& job) { job.plan.sp = true; }});
  offer(plan.schedule == PipelineSchedule::gpipe,
        {{"plan.schedule=1f1b"}, [](Scenario& job) { job.plan.schedule = PipelineSchedule::one_f_one_b; }});
  const int copies = scenario.replicas() * plan.cp;
  offer(plan.shard_group.value_or(copies) < copies,
        {{fmt::format("plan.shard_group={}", copies)}, [=](Scenario& job) { job.plan.shard_group = copies; }});
  offer(plan.recompute_interval > 1,
        {{"plan.recompute_interval=1"}, [](Scenario& job) { job.plan.recompute_interval = 1; }});
  offer(scenario.cluster.allocator == AllocatorKind::caching,
        {{"cluster.allocator=expandable"}, [](Scenario& job) { job.cluster.allocator = AllocatorKind::expandable; }});
  std::erase_if(levers, [](const Lever& lever) { return lever.empty(); });
  return levers;
}

std::vector<Change> layout_changes(const Scenario& scenario) {
  const Plan& own = scenario.plan;
  std::vector<Change> changes;
  for (const Plan& plan : wider_layouts(scenario)) {
    Names settings;
    if (plan.tp != own.tp) settings.push_back(fmt::format("plan.tp={}", plan.tp));
    if (plan.sp != own.sp) settings.emplace_back("plan.sp=true");
    if (plan.pp != own.pp) settings.push_back(fmt::format("plan.pp={}", plan.pp));
    // A script gives the layers of a chunk, from which other stages would make another count.
    if (plan.pp != own.pp && scenario.imported.contains("plan.vpp"))
      settings.push_back(fmt::format("plan.vpp={}", plan.vpp));
    if (plan.stage_layers != own.stage_layers) settings.emplace_back("plan.stage_layers=null");
    changes.push_back({settings, [=](Scenario& job) { job.plan = plan; }});
  }
  return changes;
}

Change optimizer_to_host(const Plan& plan) {
  return {{fmt::format("plan.offload=[optimizer{}{}]", plan.offload.weights ? ",weights" : "",
                       plan.offload.activations ? ",activations" : "")},
          [](Scenario& job) { job.plan.offload.optimizer = true; }};
}

Change more_cards(const Scenario& scenario, int cards) {
  // The default batch grows with the cards, so it is stated. It grows only where a replica would lack samples:
  // interleaving takes one for each stage at a time.
  const int64_t replicas = int64_t{scenario.replicas()} * (cards / scenario.cluster.cards);
  const int64_t batch =
      std::lcm(scenario.train.global_batch, replicas * (scenario.plan.vpp > 1 ? scenario.plan.pp : 1));
  return {{fmt::format("cluster.cards={}", cards), fmt::format("train.global_batch={}", batch)}, [=](Scenario& job) {
            job.cluster.cards = cards;
            job.train.global_batch = batch;
          }};
}

}  // namespace shardlab
