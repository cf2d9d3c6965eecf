#pragma once

#include <span>

#include "kernels/rope.h"
#include "kernels/simd/formats.h"

namespace shardlab::kernels::SHARDLAB_ISA {

inline void rotate_halves(ConstMatrix x, ConstMatrix table, std::span<const std::int32_t> positions, RopeLayout layout,
                          float direction, Matrix y) {
  const int64_t half = table.cols / 2;
  for (int64_t row = 0; row < x.rows; ++row) {
    for_each_vector(half, [&](int64_t pair, int64_t count) {
      const Vec cosine = load(table, positions[row], pair, count);
      const Vec sine = load(table, positions[row], half + pair, count) * direction;
      for (int64_t col = layout.first + pair; col < x.cols; col += layout.head_dim) {
        const Vec first = load(x, row, col, count);
        const Vec second = load(x, row, col + half, count);
        store(y, row, col, count, first * cosine - second * sine);
        store(y, row, col + half, count, second * cosine + first * sine);
      }
    });
  }
}

/// For `shuffle`: a[0], b[0], a[1], b[1] and so on.
constexpr int alternate_lanes(int lane) { return lane / 2 + lane % 2 * static_cast<int>(kLanes); }

inline void rotate_neighbours(ConstMatrix x, ConstMatrix table, std::span<const std::int32_t> positions,
                              RopeLayout layout, float direction, Matrix y) {
  for (int64_t row = 0; row < x.rows; ++row) {
    for_each_vector(table.cols, [&](int64_t channel, int64_t count) {
      const Vec cosine = load(table, positions[row], channel / 2, count / 2);
      const Vec sine = load(table, positions[row], (table.cols + channel) / 2, count / 2) * direction;
      const Vec own = shuffle<alternate_lanes>(cosine, cosine);
      const Vec partners = shuffle<alternate_lanes>(-sine, sine);
      for (int64_t col = layout.first + channel; col < x.cols; col += layout.head_dim) {
        const Vec value = load(x, row, col, count);
        store(y, row, col, count, value * own + shuffle<partner_lane<1>>(value, value) * partners);
      }
    });
  }
}

[[gnu::flatten]] inline void rotate(ConstMatrix x, ConstMatrix table, std::span<const std::int32_t> positions,
                                    const RopeLayout& layout, bool inverse, Matrix y) {
  const float direction = inverse ? -1 : 1;
  if (layout.pairs_neighbours) return rotate_neighbours(x, table, positions, layout, direction, y);
  rotate_halves(x, table, positions, layout, direction, y);
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
