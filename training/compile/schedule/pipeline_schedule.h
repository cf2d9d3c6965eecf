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
};

struct ChunkPlacement {
  int stage = 0;
  int layers = 0;
};

struct Schedule {
  std::vector<ChunkPlacement> chunks;  ///< in the model's order; the first has the embedding and the last the head
  /// A stage's passes in a step. Each receive takes the oldest message of its kind from that stage.
  std::function<std::vector<PipelinePass>(int stage, int micro_batches)> order;
  bool defers_weight_gradients = false;
};

/// The four that `plan.schedule` and `plan.vpp` choose among.
Schedule one_f_one_b_schedule(const Plan& plan, int64_t layers);

}  // namespace shardlab
