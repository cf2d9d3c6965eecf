#pragma once

#include <span>

#include "kernels/simd/formats.h"

namespace shardlab::kernels::SHARDLAB_ISA {

[[gnu::flatten]] inline void rotate(ConstMatrix x, ConstMatrix table, std::span<const std::int32_t> positions,
                                    bool inverse, Matrix y) {
  const int64_t half = table.cols / 2;
  const float direction = inverse ? -1 : 1;
  for (int64_t row = 0; row < x.rows; ++row) {
    for_each_vector(half, [&](int64_t pair, int64_t count) {
      const Vec cosine = load(table, positions[row], pair, count);
      const Vec sine = load(table, positions[row], half + pair, count) * direction;
      for (int64_t col = pair; col < x.cols; col += table.cols) {
        const Vec first = load(x, row, col, count);
        const Vec second = load(x, row, col + half, count);
        store(y, row, col, count, first * cosine - second * sine);
        store(y, row, col + half, count, second * cosine + first * sine);
      }
    });
  }
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
