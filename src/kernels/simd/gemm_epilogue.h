#pragma once

#include "kernels/gemm_block.h"
#include "kernels/simd/formats.h"
#include "kernels/simd/functions.h"

namespace shardlab::kernels::SHARDLAB_ISA {

/// Takes the fp32 `sums` of the tile whose corner is (top, left) through the epilogue and into c.
[[gnu::flatten, gnu::noinline]] inline void finish_tile(ConstMatrix sums, const BlockOutput& output, int64_t top,
                                                        int64_t left) {
  // Copies, so that no store can be thought to change them.
  const Matrix c = output.c;
  const ConstMatrix earlier = output.earlier_sums;
  const Epilogue steps = output.epilogue;
  for (int64_t row = top; row < top + sums.rows; ++row) {
    const float* row_sums = floats_of(sums, row - top);
    for_each_vector(sums.cols, [&](int64_t first, int64_t count) {
      const int64_t col = left + first;
      Vec value = read(row_sums + first);
      if (earlier.present()) value += load(earlier, row, col, count);
      value *= steps.scale;
      if (steps.bias.present()) value += load(steps.bias, 0, col, count);
      if (steps.accumulate) value += load(c, row, col, count);
      if (steps.pre_activation.present()) store(steps.pre_activation, row, col, count, value);
      store(c, row, col, count, evaluate(steps.activation, value).value);
    });
  }
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
