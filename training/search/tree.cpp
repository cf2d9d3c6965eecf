#include "training/search/tree.h"

#include <algorithm>
#include <boost/range/irange.hpp>
#include <utility>

#include "scenario/plan_change.h"
#include "scenario/plan_layers.h"

namespace shardlab::search {
namespace {

Tree::Family mesh_of(const Plan& plan) { return {plan.tp, plan.cp, plan.pp, plan.ep}; }

}  // namespace

Tree::Tree(const Space& space, Workers& workers) : space_(space), probes_(space.scenario()) {
  for (Plan& plan : space.layouts()) layouts_.push_back({std::move(plan)});
  workers.for_each(layouts_.size(), [&](std::size_t i) {
    Layout& layout = layouts_[i];
    Plan plan = layout.plan;
    const bool may_pair = space.micro_batch_overlaps(plan).back();
    plan.overlap_ep = space.expert_overlaps(plan).back();  // which only takes waits away
    const auto bound = [&](const StepLoads& loads) {
      return least_step_seconds(space.scenario(), layout.plan, loads, may_pair);
    };
    for (const PipelineSchedule schedule : plan.pp == 1 ? std::vector{plan.schedule} : space.schedules()) {
      plan.schedule = schedule;
      layout.least_s = std::min(layout.least_s, least_over_shardings(plan, bound));
    }
  });
  has_one_mesh_ = std::ranges::all_of(
      layouts_, [&](const Layout& each) { return mesh_of(each.plan) == mesh_of(layouts_[0].plan); });
}

double Tree::least_over_shardings(Plan plan, const std::function<double(const StepLoads&)>& bound) {
  if (!probes_.activations_follow_sharding()) return bound(probes_.quickest_activations(std::move(plan)));
  double least_s = std::numeric_limits<double>::infinity();
  const StepLoads* last = nullptr;
  for (const Sharding& sharding : space_.shardings(plan, true)) {
    sharding.apply(plan);
    const StepLoads* loads = &probes_.quickest_activations(plan);
    if (std::exchange(last, loads) != loads) least_s = std::min(least_s, bound(*loads));
  }
  return least_s;
}

const Bounds& Tree::bounds_for(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  std::vector<int64_t> key = {
      scenario.micro_batches(),   plan.pp, plan.vpp, static_cast<int>(plan.schedule), overlaps_micro_batches(plan),
      plan.defer_weight_gradients};
  key.insert(key.end(), plan.stage_layers.begin(), plan.stage_layers.end());
  const std::scoped_lock lock(bounds_mutex_);
  return bounds_.try_emplace(std::move(key), scenario).first->second;
}

int Tree::pipelines(Node node) {
  Layout& layout = layouts_[node.layout];
  if (std::exchange(layout.is_listed, true)) return static_cast<int>(layout.pipelines.size());
  Scenario scenario = space_.with(layout.plan);
  const StepLoads& loads = probes_.quickest_activations(layout.plan);
  const auto seconds = [&](int first, int end) {
    return loads.forward.of(first, end).compute_s + loads.backward.of(first, end).compute_s;
  };
  const int head = kFirstLayerPart + static_cast<int>(scenario.model.layers);
  PartSeconds parts{.before = seconds(0, kFirstLayerPart), .after = seconds(head, head + 1)};
  for (int part = kFirstLayerPart; part < head; ++part) parts.layers.push_back(seconds(part, part + 1));
  for (const Pipeline& pipeline : space_.pipelines(layout.plan, parts)) {
    pipeline.apply(scenario.plan);
    const Bounds& bounds = bounds_for(scenario);
    Plan plain = scenario.plan;
    plain.recompute = Recompute::none;
    const auto bound = [&](const StepLoads& passes) {
      return bounds.step_seconds(plain, {.kept = &passes, .recomputed = &passes, .state = nullptr});
    };
    layout.pipelines.push_back({pipeline, &bounds, least_over_shardings(scenario.plan, bound)});
  }
  return static_cast<int>(layout.pipelines.size());
}

int Tree::groups(Node node, bool offloading) {
  const Plan& layout = layouts_[node.layout].plan;
  BoundedPipeline& own = layouts_[node.layout].pipelines[node.pipeline];
  offloading = offloading && !space_.holds("plan.offload");
  std::optional<int>& count = own.group_count[offloading ? 1 : 0];
  if (count) return *count;
  if (offloading) groups(node, false);
  Scenario trial = space_.with(layout);
  for (const Sharding& wanted : space_.shardings(layout, offloading)) {
    const auto [optimizer, weights, activations] = wanted.offload;
    Plan plain = layout;
    own.pipeline.apply(plain);
    set_plan(trial, plain);
    const std::optional<Sharding> sharding = space_.launchable(wanted, trial);
    if (!sharding) continue;
    sharding->apply(plain);
    const auto add_groups = [&](std::vector<RecomputeLevels>& lists, auto list) {
      if (lists.empty()) lists = (space_.*list)(plain);
      Plan plan = plain;
      for (const RecomputeLevels& levels : lists) {
        levels.front().apply(plan);
        set_plan(trial, plan);
        if (!space_.obstacle_to(trial)) own.groups.push_back({&levels, *sharding});
      }
    };
    // What offloads nothing is listed already.
    if (!offloading || optimizer || weights || activations) {
      add_groups(own.levels[(optimizer ? 1 : 0) + (activations ? 2 : 0)], &Space::recompute_levels);
    }
    if (offloading && !activations) add_groups(own.swapping_levels[optimizer ? 1 : 0], &Space::swapping_levels);
  }
  return count.emplace(static_cast<int>(own.groups.size()));
}

std::vector<Node> Tree::every_group(bool offloading, Workers& workers) {
  std::vector<std::vector<Node>> by_layout(layouts_.size());
  workers.for_each(layouts_.size(), [&](std::size_t layout) {
    for (Node node{static_cast<int>(layout), 0}; node.pipeline < pipelines(node); ++node.pipeline) {
      for (node.group = 0; node.group < groups(node, offloading); ++node.group) by_layout[layout].push_back(node);
    }
  });
  std::vector<Node> all;
  for (const std::vector<Node>& each : by_layout) all.insert(all.end(), each.begin(), each.end());
  return all;
}

Plan Tree::plan_of(Node node) const {
  const PlanGroup& group = group_of(node);
  Plan plan = layouts_[node.layout].plan;
  pipeline_of(node).pipeline.apply(plan);
  group.sharding.apply(plan);
  (*group.levels)[node.level].apply(plan);
  return plan;
}

double Tree::least_seconds(Node node) const {
  if (node.group < 0) return node.pipeline < 0 ? layouts_[node.layout].least_s : pipeline_of(node).least_s;
  const Plan plan = plan_of(node);
  return pipeline_of(node).bounds->step_seconds(plan, probes_.loads(plan));
}

int64_t Tree::least_bytes(Node node) const {
  const Plan plan = plan_of(node);
  return pipeline_of(node).bounds->peak_bytes(plan, probes_.loads(plan));
}

std::optional<Node> Tree::first_within(Node node, int64_t bytes) const {
  // Where the state alone is too large, no level's activations need a probe.
  const Plan leanest = plan_of(node.at_level(levels(node) - 1));
  if (pipeline_of(node).bounds->peak_bytes(leanest, {.state = &probes_.state(leanest)}) > bytes) return std::nullopt;
  const auto rest = boost::irange(node.level, levels(node));
  const auto first = std::partition_point(rest.begin(), rest.end(),
                                          [&](int level) { return least_bytes(node.at_level(level)) > bytes; });
  return first == rest.end() ? std::nullopt : std::optional(node.at_level(*first));
}

double Tree::activation_bytes(Node node) {
  const int head = kFirstLayerPart + static_cast<int>(space_.scenario().model.layers);
  return probes_.plain_activations(plan_of(node)).forward.of(kFirstLayerPart, head).bytes;
}

Tree::Family Tree::family_of(Node node) const {
  if (!has_one_mesh_) return mesh_of(layouts_[node.layout].plan);
  if (node.group < 0) return {};
  const Plan plan = plan_of(node);
  return {plan.micro_batch, plan.zero, plan.vpp, static_cast<int>(plan.schedule)};
}

int64_t Tree::size() const {
  int64_t count = 0;
  for (const Layout& layout : layouts_) {
    count += layout.is_listed ? 0 : 1;
    for (const BoundedPipeline& pipeline : layout.pipelines) {
      count += pipeline.group_count[0] ? 0 : 1;
      for (const PlanGroup& group : pipeline.groups) count += std::ssize(*group.levels);
    }
  }
  return count;
}

}  // namespace shardlab::search
