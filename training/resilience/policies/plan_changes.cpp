#include "training/resilience/policies/plan_changes.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/errors.h"
#include "scenario/plan_change.h"
#include "scenario/rules/launches.h"
#include "scenario/rules/rules.h"
#include "scenario/wider_layouts.h"
#include "training/search/planner.h"

namespace shardlab {
namespace {

/// Each changes the scenario and says how, or returns nothing.
using Text = std::optional<std::string>;

/// A recovery may ask nothing more of the framework than it can launch.
bool can_go_on(const Scenario& before, const Scenario& after) {
  return adds_no_launch_fault(before, after) && is_valid(after);
}

/// Makes the edit only if the job can go on under it.
template <typename Edit>
bool try_edit(Scenario& job, Edit edit) {
  Plan plan = job.plan;
  edit(plan);
  Scenario trial = job;
  set_plan(trial, plan);
  if (!can_go_on(job, trial)) return false;
  job = std::move(trial);
  return true;
}

Text use_expandable_segments(Cluster& cluster) {
  if (cluster.allocator == AllocatorKind::expandable) return std::nullopt;
  cluster.allocator = AllocatorKind::expandable;
  return "expandable segments are on";
}

Text shrink_micro_batch(Scenario& job) {
  for (int size = job.plan.micro_batch / 2; size >= 1; --size) {
    if (try_edit(job, [=](Plan& plan) { plan.micro_batch = size; })) {
      return fmt::format("the micro-batch is now {}", size);
    }
  }
  return std::nullopt;
}

Text recompute_more(Scenario& job) {
  if (job.plan.recompute == Recompute::none && !job.plan.flash &&
      try_edit(job, [](Plan& plan) { plan.recompute = Recompute::selective; })) {
    return "the attention core is now recomputed";
  }
  if (job.plan.recompute == Recompute::full && !job.plan.recompute_layers) return std::nullopt;
  job.plan.recompute = Recompute::full;
  job.plan.recompute_layers.reset();
  return "every layer is now recomputed";
}

Text shard_more(Scenario& job) {
  const int copies = job.replicas() * job.plan.cp;
  if (copies == 1) return std::nullopt;
  for (int stage = job.plan.zero + 1; stage <= 3; ++stage) {
    if (try_edit(job, [=](Plan& plan) { plan.zero = stage; })) return fmt::format("ZeRO is now at stage {}", stage);
  }
  if (job.plan.shard_group.value_or(copies) < copies || job.plan.regather_group) {
    job.plan.shard_group.reset();
    job.plan.regather_group.reset();
    return fmt::format("state is now sharded over all {} cards", copies);
  }
  if (job.plan.zero == 3) return std::nullopt;
  // A framework that stops short of ZeRO-3 shards its weights by tp and pp.
  for (const Plan& wider : wider_layouts(job)) {
    if (try_edit(job, [&](Plan& plan) { plan = wider; })) {
      return fmt::format("the model is now split by tp {} and pp {}", wider.tp, wider.pp);
    }
  }
  return std::nullopt;
}

Text offload_more(Scenario& job) {
  for (const auto& step : {std::pair{&Offload::optimizer, "the optimizer is now on the host"},
                           {&Offload::activations, "activations now wait on the host"},
                           {&Offload::weights, "weights now wait on the host"}}) {
    if (job.plan.offload.*step.first) continue;
    if (try_edit(job, [&](Plan& plan) { plan.offload.*step.first = true; })) return step.second;
  }
  return std::nullopt;
}

/// Each further try leaves more of the budget free, or it would find the plan that has just failed.
Text replan(Scenario& job, const Burden& burden) {
  Scenario burdened = job;
  burdened.framework.is_named = true;  // a job that has started keeps its framework
  burdened.cluster.card.usable_hbm_bytes = std::max<int64_t>(1, job.cluster.card.usable_hbm_bytes - burden.held_bytes);
  burdened.train.seq *= static_cast<int64_t>(std::ceil(burden.length_factor));
  if (job.model.arch == Arch::gpt) burdened.model.positions = std::max(job.model.positions, burdened.train.seq);
  const search::Space space(burdened, {});
  search::Planner planner(space, std::min(0.9, 0.05 + 0.15 * burden.earlier_tries), 1);
  std::vector<search::Found> found = planner.fastest({});
  if (found.empty()) found = planner.fastest({.offloading = true});
  if (found.empty()) return std::nullopt;
  const Plan& plan = found.front().plan;
  set_plan(job, plan);
  return fmt::format("the plan is now tp {}, cp {}, pp {}, ZeRO-{}, micro-batch {}{}", plan.tp, plan.cp, plan.pp,
                     plan.zero, plan.micro_batch, plan.recompute == Recompute::none ? "" : ", with recompute");
}

Text switch_to_bf16(Scenario& job) {
  Precision& precision = job.precision;
  if (precision.dtype != DType::fp16 || !job.cluster.card.has_bf16) return std::nullopt;
  precision.dtype = DType::bf16;
  if (precision.grad_dtype == DType::fp16) precision.grad_dtype = DType::bf16;
  precision.loss_scale = {};
  return "training is now in bf16, with no loss scale";
}

/// To the most whole replicas that still divide the batch.
Text shrink(Scenario& job) {
  const Scenario before = job;
  for (int replicas = before.replicas() - 1; replicas >= 1; --replicas) {
    if (job.train.global_batch % replicas != 0) continue;
    Plan& plan = job.plan = before.plan;
    const int copies = replicas * plan.cp;
    job.cluster.cards = copies * plan.tp * plan.pp;
    plan.micro_batch = static_cast<int>(std::gcd(plan.micro_batch, job.train.global_batch / replicas));
    plan.ep = std::gcd(plan.ep, copies);
    plan.expert_skew = std::min<double>(plan.expert_skew, plan.ep);
    if (plan.shard_group && copies % *plan.shard_group != 0) plan.shard_group.reset();
    if (plan.regather_group) plan.regather_group = std::gcd(*plan.regather_group, plan.shard_group.value_or(copies));
    if (job.micro_batches() % plan.pp != 0) plan.vpp = 1;
    if (can_go_on(before, job)) return fmt::format("the job goes on with {} cards", job.cluster.cards);
  }
  return std::nullopt;
}

Text apply(Policy policy, Scenario& job, const Burden& burden) {
  switch (policy) {
    case Policy::expandable_segments: return use_expandable_segments(job.cluster);
    case Policy::shrink_micro_batch: return shrink_micro_batch(job);
    case Policy::recompute: return recompute_more(job);
    case Policy::shard_more: return shard_more(job);
    case Policy::offload: return offload_more(job);
    case Policy::replan: return replan(job, burden);
    case Policy::switch_to_bf16: return switch_to_bf16(job);
    case Policy::shrink: return shrink(job);
    default: fail("{} changes no plan", name_of(policy));
  }
}

}  // namespace

std::optional<PlanChange> change_plan(Policy policy, const Scenario& scenario, const Burden& burden) {
  Scenario changed = scenario;
  // The faults name cards that a smaller job may lack.
  changed.faults.clear();
  const Text text = apply(policy, changed, burden);
  if (!text || !can_go_on(scenario, changed)) return std::nullopt;
  return PlanChange{std::move(changed), *text};
}

}  // namespace shardlab
