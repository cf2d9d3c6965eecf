#pragma once

#include <span>

#include "kernels/matrix.h"

namespace shardlab::kernels {

/// Which channels of a head turn, and with which. The table gives their number.
struct RopeLayout {
  int64_t head_dim = 0;
  int64_t first = 0;              ///< the first channel that turns
  bool pairs_neighbours = false;  ///< otherwise channel i of the first half turns with channel i of the second
};

/// Rotary position embedding. x is [rows, heads * head_dim], and the channels that do not turn are copied. `table` is
/// fp32 [positions, rotary width], cosines then sines, and row r of x uses its row positions[r]. The table may be
/// scaled, so `inverse` applies the transpose, which is the backward pass. y may be x.
void rotate(ConstMatrix x, ConstMatrix table, std::span<const std::int32_t> positions, const RopeLayout& layout,
            bool inverse, Matrix y);

}  // namespace shardlab::kernels
