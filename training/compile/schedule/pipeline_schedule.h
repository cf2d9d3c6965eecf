#pragma once

#include <functional>

#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

/// A forward pass, a backward pass or deferred weight gradients.
struct PipelinePass {
  ActionKind kind = ActionKind::forward;
  int chunk = 0;  ///< among the stage's own, in the model's order
  int micro_batch = 0;
  bool is_split = false;   ///< a backward pass that leaves its weight gradients to a later pass
  bool is_paired = false;  ///< a forward pass that is interleaved with the backward pass that follows it
};

struct ChunkPlacement {
  int stage = 0;
  int layers = 0;
};

struct Schedule {
  std::vector<ChunkPlacement> chunks;  ///< in the model's order; the first has the embedding and the last the head
  /// A stage's passes in a step. Each receive takes the oldest message of its kind from that stage.
  std::function<std::vector<PipelinePass>(int stage, int micro_batches)> order;
  bool defers_weight_gradients = false;  ///< of every backward pass
  bool splits_some_passes = false;       ///< those that say so
};

/// The one that the plan chooses.
Schedule schedule_of(const Plan& plan, int64_t layers);

/// GPipe, 1F1B with or without interleaving, and ZB-H1.
std::vector<PipelinePass> one_f_one_b_order(const Plan& plan, int stage, int micro_batches);
std::vector<PipelinePass> dualpipev_order(const Plan& plan, int stage, int micro_batches);
/// Whether any of DualPipeV's backward passes is split.
bool dualpipev_splits(const Plan& plan);

}  // namespace shardlab
