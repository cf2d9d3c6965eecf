#pragma once

#include "training/compile/schedule/routines.h"

namespace shardlab {

struct StageLayout {
  std::vector<int> layers;  ///< the model's
  std::vector<Chunk> chunks;
};

/// The units of a stage. The model passes through every stage's first chunk, then through every second one, and so on.
StageLayout lay_out_stage(const Draft& draft, int stage);

}  // namespace shardlab
