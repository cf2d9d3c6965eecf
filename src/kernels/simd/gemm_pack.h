// Packing copies a block of an operand into the order in which a micro-kernel reads it, widening it on the way.
#pragma once

#include <algorithm>
#include <array>

#include "core/units.h"
#include "kernels/gemm_block.h"
#include "kernels/simd/formats.h"

namespace shardlab::kernels::SHARDLAB_ISA {

using Square = std::array<Vec, kLanes>;

/// Interleaves the lower or the upper halves of each run of `Run` lanes.
template <int Half, int Run>
constexpr int interleaved_lane(int lane) {
  return static_cast<int>(lane / Run * Run + Half * Run / 2 + lane % Run / 2 + (lane % 2) * kLanes);
}

/// Transposes each square of `Run` rows and lanes. A round interleaves row i with row i + Run / 2, which rotates the
/// bits of the index (row, column) by one.
template <int Run>
void transpose_squares(Square& rows) {
#pragma GCC unroll 4
  for (int64_t rotated = 1; rotated < Run; rotated *= 2) {
    const Square before = rows;
#pragma GCC unroll 8
    for (int64_t pair = 0; pair < kLanes / 2; ++pair) {
      const int64_t row = pair / (Run / 2) * Run + pair % (Run / 2);
      rows[2 * pair] = shuffle<interleaved_lane<0, Run>>(before[row], before[row + Run / 2]);
      rows[2 * pair + 1] = shuffle<interleaved_lane<1, Run>>(before[row], before[row + Run / 2]);
    }
  }
}

template <int Half>
constexpr int lane_of_halves(int lane) {
  return static_cast<int>(Half * kLanes / 2 + lane % (kLanes / 2) + lane / (kLanes / 2) * kLanes);
}

inline void transpose(Square& rows) {
  if constexpr (kLanes != 8) return transpose_squares<kLanes>(rows);
  // AVX2 interleaves only within the halves of a vector, so the four quarters are transposed and two change places.
  transpose_squares<kLanes / 2>(rows);
#pragma GCC unroll 8
  for (int64_t row = 0; row < kLanes / 2; ++row) {
    const Vec upper = rows[row];
    rows[row] = shuffle<lane_of_halves<0>>(upper, rows[row + kLanes / 2]);
    rows[row + kLanes / 2] = shuffle<lane_of_halves<1>>(upper, rows[row + kLanes / 2]);
  }
}

/// Packs the [rows, cols] matrix of words that words(row, col, count) reads.
template <typename Reader>
void pack_words(const PackTask& task, int64_t rows, int64_t cols, Reader words) {
  std::byte* packed = task.packed;
  const int64_t stride = task.stride_bytes;
  if (!task.transpose) {
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(cols, [&](int64_t col, int64_t count) {
        write(packed + row * stride + col * kWordBytes, words(row, col, count));
      });
    }
    return;
  }
  for (int64_t first = 0; first < rows; first += kLanes) {
    for_each_vector(cols, [&](int64_t col, int64_t count) {
      Square square;
#pragma GCC unroll 16
      for (int64_t row = 0; row < kLanes; ++row) {
        square[row] = first + row < rows ? words(first + row, col, count) : Vec{};
      }
      transpose(square);
#pragma GCC unroll 16
      for (int64_t row = 0; row < kLanes; ++row) write(packed + (col + row) * stride + first * kWordBytes, square[row]);
    });
  }
}

/// A word is one value, as fp32.
[[gnu::flatten]] inline void pack_widened(const PackTask& task) {
  ConstMatrix source = task.source;
  with_fixed_dtype(std::tie(source), [&] {
    pack_words(task, source.rows, source.cols, [&](int64_t row, int64_t col, int64_t count) {
      // A panel takes a little of each of many rows, which the core does not fetch ahead by itself.
      constexpr int64_t kRowsAhead = 24;
      __builtin_prefetch(source.at(row + kRowsAhead, col));
      return load(source, row, col, count);
    });
  });
}

/// A word is two 16-bit values. An odd k ends with a zero.
[[gnu::flatten]] inline void pack_pairs(const PackTask& task) {
  const ConstMatrix source = task.source;
  const auto address = [&](int64_t row, int64_t col) { return source.data + 2 * (row * source.stride + col); };
  if (task.k_is_rows) {
    pack_words(task, ceil_div(source.rows, 2), source.cols, [&](int64_t pair, int64_t col, int64_t count) {
      const auto values = [&](int64_t row) { return zero_extend(read_first<Shorts>(address(row, col), 2 * count)); };
      const Words second = 2 * pair + 1 < source.rows ? values(2 * pair + 1) : Words{};
      return bits_as<Vec>(values(2 * pair) | (second << 16U));
    });
  } else {
    pack_words(task, source.rows, ceil_div(source.cols, 2), [&](int64_t row, int64_t pair, int64_t count) {
      return read_first<Vec>(address(row, 2 * pair), 2 * std::min(2 * count, source.cols - 2 * pair));
    });
  }
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
