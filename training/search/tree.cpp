#include "training/search/tree.h"

#include <algorithm>
#include <boost/range/irange.hpp>
#include <utility>

#include "scenario/plan_change.h"

namespace shardlab::search {
namespace {

Tree::Family mesh_of(const Plan& plan) { return {plan.tp, plan.cp, plan.pp, plan.ep}; }

}  // namespace

Tree::Tree(const Space& space, Workers& workers) : space_(space), probes_(space.scenario()) {
  for (Plan& plan : space.layouts()) layouts_.push_back({std::move(plan)});
  workers.for_each(layouts_.size(), [&](std::size_t i) {
    const Scenario job = space.with(layouts_[i].plan);
    Plan plan = job.plan;
    const bool may_pair = space.micro_batch_overlaps(plan).back();
    plan.overlap_ep = space.expert_overlaps(plan).back();  // which only takes waits away
    const std::vector<Sharding> shardings = space.shardings(plan, true);
    const StepLoads* last = nullptr;
    for (const PipelineSchedule schedule : plan.pp == 1 ? std::vector{plan.schedule} : space.schedules()) {
      plan.schedule = schedule;
      for (const Sharding& sharding : shardings) {
        sharding.apply(plan);
        const StepLoads* loads = &probes_.plain_activations(plan);
        if (std::exchange(last, loads) == loads) continue;
        layouts_[i].least_s = std::min(layouts_[i].least_s, least_step_seconds(job, *loads, may_pair));
      }
    }
  });
  has_one_mesh_ = std::ranges::all_of(
      layouts_, [&](const Layout& each) { return mesh_of(each.plan) == mesh_of(layouts_[0].plan); });
}

void Tree::list_pipelines(Layout& layout) {
  Scenario scenario = space_.with(layout.plan);
  const StepLoads& loads = probes_.plain_activations(layout.plan);
  const auto seconds = [&](int first, int end) {
    return loads.forward.of(first, end).compute_s + loads.backward.of(first, end).compute_s;
  };
  const int head = kFirstLayerPart + static_cast<int>(scenario.model.layers);
  PartSeconds parts{.before = seconds(0, kFirstLayerPart), .after = seconds(head, head + 1)};
  for (int part = kFirstLayerPart; part < head; ++part) parts.layers.push_back(seconds(part, part + 1));
  for (const Pipeline& pipeline : space_.pipelines(layout.plan, parts)) {
    pipeline.apply(scenario.plan);
    layout.pipelines.push_back({pipeline, Bounds(scenario)});
  }
}

int Tree::expand(int layout, bool offloading) {
  Layout& own = layouts_[layout];
  offloading = offloading && !space_.holds("plan.offload");
  std::optional<int>& count = own.group_count[offloading ? 1 : 0];
  if (count) return *count;
  if (offloading) {
    expand(layout, false);
  } else {
    list_pipelines(own);
  }
  Scenario trial = space_.with(own.plan);
  const std::vector<Sharding> shardings = space_.shardings(own.plan, offloading);
  for (BoundedPipeline& bounded : own.pipelines) {
    for (const Sharding& wanted : shardings) {
      const auto [optimizer, weights, activations] = wanted.offload;
      Plan plain = own.plan;
      bounded.pipeline.apply(plain);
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
          if (!space_.obstacle_to(trial)) own.groups.push_back({&bounded, &levels, *sharding});
        }
      };
      // What offloads nothing is listed already.
      if (!offloading || optimizer || weights || activations) {
        add_groups(bounded.levels[(optimizer ? 1 : 0) + (activations ? 2 : 0)], &Space::recompute_levels);
      }
      if (offloading && !activations) add_groups(bounded.swapping_levels[optimizer ? 1 : 0], &Space::swapping_levels);
    }
  }
  return count.emplace(static_cast<int>(own.groups.size()));
}

Plan Tree::plan_of(Node node) const {
  const PlanGroup& group = group_of(node);
  Plan plan = layouts_[node.layout].plan;
  group.pipeline->pipeline.apply(plan);
  group.sharding.apply(plan);
  (*group.levels)[node.level].apply(plan);
  return plan;
}

double Tree::least_seconds(Node node) const {
  if (node.group < 0) return layouts_[node.layout].least_s;
  const Plan plan = plan_of(node);
  return group_of(node).pipeline->bounds.step_seconds(plan, probes_.loads(plan));
}

int64_t Tree::least_bytes(Node node) const {
  const Plan plan = plan_of(node);
  return group_of(node).pipeline->bounds.peak_bytes(plan, probes_.loads(plan));
}

std::optional<Node> Tree::first_within(Node node, int64_t bytes) const {
  // Where the state alone is too large, no level's activations need a probe.
  const Plan leanest = plan_of({node.layout, node.group, levels(node) - 1});
  if (group_of(node).pipeline->bounds.peak_bytes(leanest, {.state = &probes_.state(leanest)}) > bytes)
    return std::nullopt;
  const auto rest = boost::irange(node.level, levels(node));
  const auto first = std::partition_point(rest.begin(), rest.end(), [&](int level) {
    return least_bytes({node.layout, node.group, level}) > bytes;
  });
  return first == rest.end() ? std::nullopt : std::optional(Node{node.layout, node.group, *first});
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
    count += layout.group_count[0] ? 0 : 1;
    for (const PlanGroup& group : layout.groups) count += std::ssize(*group.levels);
  }
  return count;
}

}  // namespace shardlab::search
