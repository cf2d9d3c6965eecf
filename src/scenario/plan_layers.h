// What a plan does with the layers where it leaves that to the defaults.
#pragma once

#include <vector>

#include "scenario/scenario.h"

namespace shardlab {

/// Whether plan.stage_layers has a count for each chunk, and not for each stage.
inline bool lists_chunks(const Plan& plan) {
  return plan.vpp > 1 && std::ssize(plan.stage_layers) == int64_t{plan.pp} * plan.vpp;
}

/// How many layers each stage holds, whether or not the plan lists them.
inline std::vector<int> layers_by_stage(const Plan& plan, int64_t layers) {
  if (lists_chunks(plan)) {
    std::vector<int> sums(plan.pp);
    for (int chunk = 0; chunk < plan.pp * plan.vpp; ++chunk) sums[chunk % plan.pp] += plan.stage_layers[chunk];
    return sums;
  }
  if (!plan.stage_layers.empty()) return plan.stage_layers;
  std::vector<int> counts(plan.pp, static_cast<int>(layers / plan.pp));
  // Spare layers go to the middle stages first, since the ends also hold the embedding and the head.
  for (int spare = 0; spare < layers % plan.pp; ++spare) ++counts[(spare + 1) % (plan.pp - 1)];
  return counts;
}

/// In the model's order: every stage's first chunk, then every second one. A stage's longer chunks come first.
inline std::vector<int> layers_by_chunk(const Plan& plan, int64_t layers) {
  if (lists_chunks(plan)) return plan.stage_layers;
  const std::vector<int> stages = layers_by_stage(plan, layers);
  std::vector<int> counts;
  for (int chunk = 0; chunk < plan.vpp; ++chunk) {
    for (const int held : stages) counts.push_back((held + plan.vpp - 1 - chunk) / plan.vpp);
  }
  return counts;
}

inline bool recomputes_tower(const Plan& plan) {
  return plan.recompute_vision.value_or(plan.recompute == Recompute::full);
}

}  // namespace shardlab
