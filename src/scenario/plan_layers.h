// What a plan does with the layers where it leaves that to the defaults.
#pragma once

#include <vector>

#include "scenario/scenario.h"

namespace shardlab {

/// How many layers each stage holds, whether or not the plan lists them.
inline std::vector<int> layers_by_stage(const Plan& plan, int64_t layers) {
  if (!plan.stage_layers.empty()) return plan.stage_layers;
  std::vector<int> counts(plan.pp, static_cast<int>(layers / plan.pp));
  // Spare layers go to the middle stages first, since the ends also hold the embedding and the head.
  for (int spare = 0; spare < layers % plan.pp; ++spare) ++counts[(spare + 1) % (plan.pp - 1)];
  return counts;
}

inline bool recomputes_tower(const Plan& plan) {
  return plan.recompute_vision.value_or(plan.recompute == Recompute::full);
}

}  // namespace shardlab
