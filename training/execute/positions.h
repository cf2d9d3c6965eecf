#pragma once

#include <vector>

#include "kernels/attention.h"
#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Where a card's tokens stand in their samples.
struct TokenPositions {
  TokenPositions(const Program& program, int card);

  std::vector<std::int32_t> in_sample;  ///< of one sample's tokens, ascending
  std::vector<std::int32_t> by_row;     ///< of each row of a micro-batch
  /// The keys that each of a sample's queries sees, at each step of ring attention.
  std::vector<std::vector<kernels::KeyRange>> visible;
};

/// [seq, head_dim]: each position's cosines and then its sines.
std::vector<float> rotation_table(const ModelShape& model, int64_t seq);

}  // namespace shardlab
