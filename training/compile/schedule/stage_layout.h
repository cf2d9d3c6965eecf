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

}  // namespace shardlab
