#pragma once

#include "training/compile/schedule/routines.h"

namespace shardlab {

struct StageLayout {
  std::vector<int> layers;  ///< the model's
  std::vector<Chunk> chunks;
  std::vector<int> positions;  ///< of those among the schedule's chunks
};

/// The units that the schedule places on a stage.
StageLayout lay_out_stage(const Draft& draft, int stage);

/// The layers of a stage that are recomputed whole or in their MLP, and come before those of the other savers.
int layers_served_first(const Plan& plan, int stage);
/// Of a layer that is not recomputed whole, by its place in the order in which savers are dealt.
unsigned savers_at(const Plan& plan, int served, int64_t place);

}  // namespace shardlab
