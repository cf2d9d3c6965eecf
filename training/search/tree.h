// The space as a tree with a lower bound at each node. A layout holds groups of plans, and the plans of a group differ
// only in their level of recompute. A layout's groups are listed only when a search gets to it.
#pragma once

#include <limits>

#include "training/predict/workers.h"
#include "training/search/bounds.h"
#include "training/search/space.h"

namespace shardlab::search {

struct Node {
  int layout = 0;
  int group = -1;  ///< negative for the whole layout
  int level = 0;

  auto operator<=>(const Node&) const = default;
};

/// Threads may work on different layouts at once.
class Tree {
 public:
  /// The space must outlive the tree.
  Tree(const Space& space, Workers& workers);

  [[nodiscard]] int layouts() const { return static_cast<int>(layouts_.size()); }
  /// Lists a layout's groups, and returns how many it has. Those that offload come last.
  int expand(int layout, bool offloading);
  [[nodiscard]] int levels(Node node) const { return static_cast<int>(group_of(node).levels->size()); }
  [[nodiscard]] Plan plan_of(Node node) const;

  [[nodiscard]] double least_seconds(Node node) const;
  [[nodiscard]] int64_t least_bytes(Node node) const;
  /// The node's group at the first level, from the node's own on, whose bound is within `bytes`.
  [[nodiscard]] std::optional<Node> first_within(Node node, int64_t bytes) const;
  /// What the layers save of one micro-batch, with neither full recompute nor offload.
  double activation_bytes(Node node);

  /// A search lists one plan for each of these: tp, cp, pp and ep, or if only one choice of them is open, the
  /// micro-batch, the ZeRO stage and the schedule.
  using Family = std::array<int, 4>;
  [[nodiscard]] Family family_of(Node node) const;

  /// The plans that have been listed, and one for each layout that has not.
  [[nodiscard]] int64_t size() const;

 private:
  struct BoundedPipeline {
    Pipeline pipeline;
    Bounds bounds;
    std::array<std::vector<RecomputeLevels>, 4> levels;  ///< by what is offloaded: the optimizer, activations, both
    std::array<std::vector<RecomputeLevels>, 2> swapping_levels;  ///< by [offloads the optimizer]
  };

  struct PlanGroup {
    const BoundedPipeline* pipeline = nullptr;
    const RecomputeLevels* levels = nullptr;
    Sharding sharding;
  };

  struct Layout {
    Plan plan;
    double least_s = std::numeric_limits<double>::infinity();
    std::vector<BoundedPipeline> pipelines;
    std::vector<PlanGroup> groups;
    std::array<std::optional<int>, 2> group_count;  ///< by [offloading], once they are listed
  };

  [[nodiscard]] const PlanGroup& group_of(Node node) const { return layouts_[node.layout].groups[node.group]; }
  void list_pipelines(Layout& layout);

  const Space& space_;
  mutable Probes probes_;  ///< each is compiled when a bound first needs it
  std::vector<Layout> layouts_;
  bool has_one_mesh_ = true;
};

}  // namespace shardlab::search
