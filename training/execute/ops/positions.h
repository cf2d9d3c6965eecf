#pragma once

#include <map>
#include <vector>

#include "kernels/attention.h"
#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Where a card's tokens of one micro-batch stand in their samples. A sequence's padding counts as one more sample.
struct TokenPositions {
  TokenPositions(const Scenario& scenario, const Program& program, int card, int64_t first_sequence);

  [[nodiscard]] int64_t scored_rows() const {
    return std::ssize(head_rows.empty() ? by_row : head_rows) - std::ssize(masked_rows);
  }

  Bindings bindings;
  std::vector<std::int32_t> in_sequence;  ///< of the card's tokens of any one sequence, ascending
  std::vector<std::int32_t> by_row;       ///< each row's place in its sample
  /// The keys that each query sees, by window, then by sequence, and then by step of ring attention.
  std::map<int64_t, std::vector<std::vector<std::vector<kernels::KeyRange>>>> visible;
  /// The rows that reach the head, if not all do: those that carry a loss, and then others up to `bindings.scored`.
  std::vector<std::int32_t> head_rows;
  std::vector<std::int32_t> masked_rows;                ///< that carry no loss, counted among those that reach the head
  std::vector<std::pair<int64_t, int64_t>> image_rows;  ///< a row, and the row of the image features that stands there
  std::vector<int64_t> sample_starts;                   ///< in the data
};

/// The places in a sequence, ascending, that a rank of the layout's holders attends from.
std::vector<std::int32_t> positions_of_holder(const Program& program, int64_t seq, int rank);

/// Each is [positions, head_dim]: a position's cosines and then its sines.
using RotationTables = std::map<attr::Rotary, std::vector<float>>;

/// The tables that the program's ops need.
RotationTables rotation_tables(const Scenario& scenario, const Program& program);

}  // namespace shardlab
