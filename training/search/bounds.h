// What a plan's step time and memory cannot be below. Every figure is a sum of the loads of compiled blocks, and holds
// because some work has to wait for other work. Nothing here is reported: it only decides what is worth estimating.
#pragma once

#include "training/compile/schedule/pipeline_schedule.h"
#include "training/search/probes.h"

namespace shardlab::search {

/// For the plans that share a layout and a pipeline.
class Bounds {
 public:
  /// Of the scenario's plan.
  explicit Bounds(const Scenario& scenario);

  /// A stage starts once the first micro-batch has come down the pipeline, and then runs all its passes one after
  /// another. The last gradient must still go back up, and be reduced, before any stage updates. With no
  /// loads of the state, it is of the passes alone.
  [[nodiscard]] double step_seconds(const Plan& plan, const PlanLoads& loads) const;

  /// At the end of its warm-up, a stage holds its state and all that its forward passes have saved. With only the loads
  /// of the state, this is the state alone.
  [[nodiscard]] int64_t peak_bytes(const Plan& plan, const PlanLoads& loads) const;

 private:
  struct Chunk;
  /// A chunk's passes in a step that take no turns with another.
  struct Unpaired {
    int forward = 0;
    int backward = 0;
  };

  void count_unpaired(const Plan& plan, const Schedule& schedule, int micro_batches);

  template <typename Visit>
  void for_each_chunk(const Plan& plan, const PlanLoads& loads, int stage, Visit visit) const;

  FrameworkTime framework_;
  double micro_batches_;
  std::vector<int> first_layers_;  ///< the part at which each chunk's layers start, in the model's order, and the last
  std::map<int, std::vector<int>> warm_ups_;  ///< for the stages that are likely to be fullest, each chunk's passes
  std::vector<Unpaired> unpaired_;            ///< by the chunk's place in the model; empty if no passes are paired
};

/// For every plan of a layout that has these activation blocks: some stage does at least an even share of their work.
double least_step_seconds(const Scenario& job, const Plan& layout, const StepLoads& activations, bool may_pair);

}  // namespace shardlab::search
