// The space as a tree with a lower bound at each node. A layout holds pipelines, a pipeline holds groups of plans, and
// the plans of a group differ only in their level of recompute. Each list is made only when a search gets to it.
#pragma once

#include <limits>
#include <map>

#include "training/predict/workers.h"
#include "training/search/bounds.h"
#include "training/search/space.h"

namespace shardlab::search {

struct Node {
  int layout = 0;
  int pipeline = -1;  ///< negative for the whole layout
  int group = -1;     ///< negative for the whole pipeline
  int level = 0;

  auto operator<=>(const Node&) const = default;
  [[nodiscard]] Node at_level(int other) const { return {layout, pipeline, group, other}; }
};

/// Threads may work on different layouts and pipelines at once.
class Tree {
 public:
  /// The space must outlive the tree.
  Tree(const Space& space, Workers& workers);

  [[nodiscard]] int layouts() const { return static_cast<int>(layouts_.size()); }
  /// These two list what is under the node, and return how many there are. The groups that offload come last.
  int pipelines(Node node);
  int groups(Node node, bool offloading);
  std::vector<Node> every_group(bool offloading, Workers& workers);
  [[nodiscard]] int levels(Node node) const { return static_cast<int>(group_of(node).levels->size()); }
  [[nodiscard]] Plan plan_of(Node node) const;

  [[nodiscard]] double least_seconds(Node node) const;
  [[nodiscard]] int64_t least_bytes(Node node) const;
  /// The node's group at the first level, from the node's own on, whose bound is within `bytes`.
  [[nodiscard]] std::optional<Node> first_within(Node node, int64_t bytes) const;
  /// What the layers save of one micro-batch, with neither full recompute nor offload.
  double activation_bytes(Node node);

  [[nodiscard]] const Links& links(const Plan& plan, const Program& program) const {
    return probes_.links(plan, program);
  }

  /// A search lists one plan for each of these: tp, cp, pp and ep, or if only one choice of them is open, the
  /// micro-batch, the ZeRO stage and the schedule.
  using Family = std::array<int, 4>;
  [[nodiscard]] Family family_of(Node node) const;

  /// The plans that have been listed, and one for each layout or pipeline that has not.
  [[nodiscard]] int64_t size() const;

 private:
  struct PlanGroup {
    const RecomputeLevels* levels = nullptr;
    Sharding sharding;
  };

  struct BoundedPipeline {
    Pipeline pipeline;
    const Bounds* bounds = nullptr;
    double least_s = std::numeric_limits<double>::infinity();
    std::array<std::vector<RecomputeLevels>, 4> levels;  ///< by what is offloaded: the optimizer, activations, both
    std::array<std::vector<RecomputeLevels>, 2> swapping_levels;  ///< by [offloads the optimizer]
    std::vector<PlanGroup> groups;
    std::array<std::optional<int>, 2> group_count;  ///< by [offloading], once they are listed
  };

  struct Layout {
    Plan plan;
    double least_s = std::numeric_limits<double>::infinity();
    std::vector<BoundedPipeline> pipelines;
    bool is_listed = false;
  };

  [[nodiscard]] const BoundedPipeline& pipeline_of(Node node) const {
    return layouts_[node.layout].pipelines[node.pipeline];
  }
  [[nodiscard]] const PlanGroup& group_of(Node node) const { return pipeline_of(node).groups[node.group]; }
  /// The least that `bound` gives for the quickest activations of the plan, under any sharding.
  double least_over_shardings(Plan plan, const std::function<double(const StepLoads&)>& bound);
  const Bounds& bounds_for(const Scenario& scenario);

  const Space& space_;
  mutable Probes probes_;  ///< each is compiled when a bound first needs it
  std::vector<Layout> layouts_;
  std::mutex bounds_mutex_;
  std::map<std::vector<int64_t>, Bounds> bounds_;  ///< by pipeline and count of micro-batches
  bool has_one_mesh_ = true;
};

}  // namespace shardlab::search
