// What a plan does with the layers where it leaves that to the defaults.
#pragma once

#include <vector>

#include "scenario/scenario.h"

namespace shardlab {

inline int chunks_per_stage(const Plan& plan) { return plan.schedule == PipelineSchedule::dualpipev ? 2 : plan.vpp; }

/// For a chunk's place in the model. Chunks go round the stages in turn, or under DualPipeV down them and back up.
inline int stage_of_chunk(const Plan& plan, int place) {
  const bool goes_back = plan.schedule == PipelineSchedule::dualpipev && place >= plan.pp;
  return goes_back ? 2 * plan.pp - 1 - place : place % plan.pp;
}

/// That the schedule needs in a step. Interleaving also needs a multiple of it.
inline int64_t fewest_micro_batches(const Plan& plan) {
  if (plan.schedule == PipelineSchedule::dualpipev) return int64_t{2} * plan.pp - 1;
  return plan.vpp > 1 ? plan.pp : 1;
}

/// Whether the schedule has a steady state in which a forward and a backward pass do not wait for each other.
inline bool can_overlap_micro_batches(const Plan& plan) {
  return plan.schedule == PipelineSchedule::dualpipev ||
         (plan.schedule == PipelineSchedule::one_f_one_b && (plan.pp == 1 || plan.vpp > 1));
}

/// Without expert parallelism there is nothing to hide.
inline bool overlaps_micro_batches(const Plan& plan) { return plan.overlap_micro_batches && plan.ep > 1; }

/// Whether plan.stage_layers has a count for each chunk, and not for each stage.
inline bool lists_chunks(const Plan& plan) {
  const int chunks = chunks_per_stage(plan);
  return chunks > 1 && std::ssize(plan.stage_layers) == int64_t{plan.pp} * chunks;
}

/// How many layers each stage holds, whether or not the plan lists them.
inline std::vector<int> layers_by_stage(const Plan& plan, int64_t layers) {
  if (lists_chunks(plan)) {
    std::vector<int> sums(plan.pp);
    for (int place = 0; const int count : plan.stage_layers) sums[stage_of_chunk(plan, place++)] += count;
    return sums;
  }
  if (!plan.stage_layers.empty()) return plan.stage_layers;
  std::vector<int> counts(plan.pp, static_cast<int>(layers / plan.pp));
  // Spare layers go first to the stages that hold neither the embedding nor the head.
  const int before_head = plan.schedule == PipelineSchedule::dualpipev ? plan.pp : plan.pp - 1;
  for (int spare = 0; spare < layers % plan.pp; ++spare) ++counts[(spare + 1) % before_head];
  return counts;
}

/// In the model's order. A stage's longer chunks come first.
inline std::vector<int> layers_by_chunk(const Plan& plan, int64_t layers) {
  if (lists_chunks(plan)) return plan.stage_layers;
  const std::vector<int> stages = layers_by_stage(plan, layers);
  const int chunks = chunks_per_stage(plan);
  std::vector<int> counts(stages.size() * chunks);
  for (int place = 0; place < std::ssize(counts); ++place) {
    counts[place] = (stages[stage_of_chunk(plan, place)] + chunks - 1 - place / plan.pp) / chunks;
  }
  return counts;
}

/// A stage's layers, with the empty ones by which MindSpeed evens out the chunks.
inline int slots_in_a_stage(const Scenario& scenario) {
  return chunks_per_stage(scenario.plan) * std::ranges::max(layers_by_chunk(scenario.plan, scenario.model.layers));
}

/// A list of counts holds only beside the stages and the largest count that it was given with, so that an edit of
/// either replaces it.
inline bool recomputes_by_stage(const Plan& plan) {
  return std::ssize(plan.recompute_by_stage) == plan.pp &&
         plan.recompute_layers == std::ranges::max(plan.recompute_by_stage);
}

/// Under full recompute; nothing for every layer.
inline std::optional<int> recomputed_in_stage(const Plan& plan, int stage) {
  return recomputes_by_stage(plan) ? plan.recompute_by_stage[stage] : plan.recompute_layers;
}

inline bool recomputes_tower(const Plan& plan) {
  return plan.recompute_vision.value_or(plan.recompute == Recompute::full);
}

}  // namespace shardlab
