#pragma once

#include "training/compile/routines.h"

namespace shardlab {

struct StageLayout {
  std::vector<int> layers;  ///< the model's
  std::vector<Chunk> chunks;
};

/// How many layers each stage holds, whether or not the plan lists them.
std::vector<int> layers_by_stage(const Plan& plan, int layers);

/// The units of a stage. The model passes through every stage's first chunk, then through every second one, and so on.
StageLayout lay_out_stage(const Draft& draft, int stage);

}  // namespace shardlab
