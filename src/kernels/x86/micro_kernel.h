// The micro-kernel holds a tile of c in registers and adds one outer product to it for each word of depth: a column of
// a, broadcast, times a row of a panel of b. Every element is summed in order of k, so the tile it falls in does not
// matter.
#pragma once

#include <algorithm>
#include <array>

#include "core/units.h"
#include "kernels/simd/gemm_epilogue.h"
#include "kernels/simd/gemm_pack.h"

namespace shardlab::kernels::SHARDLAB_ISA {

/// The tile and a row of b fill 28 of AVX-512's 32 registers, and 14 of AVX2's 16.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kTileVectors = kLanes == 16 ? 4 : 2;
inline constexpr int64_t kTileCols = kTileVectors * kLanes;

/// sum + a * b, lane by lane, for vectors of words.
using WordProduct = Vec (*)(Vec a, Vec b, Vec sum);

template <WordProduct Product, int64_t Rows, int64_t Vectors>
[[gnu::flatten]] void multiply_tile(const BlockOperands& operands, const BlockOutput& output, int64_t top,
                                    int64_t left) {
  const std::byte* a = operands.a + top * operands.a_row_bytes;
  const std::byte* b = operands.b + left / kTileCols * operands.b_panel_bytes;
  std::array<Vec, Rows * Vectors> sums{};
  for (int64_t step = operands.depth; step > 0; --step) {
#pragma GCC unroll 6
    for (int64_t row = 0; row < Rows; ++row) {
      const Vec word = splat(read<float>(a + row * operands.a_row_bytes));
#pragma GCC unroll 4
      for (int64_t vector = 0; vector < Vectors; ++vector) {
        Vec& sum = sums[row * Vectors + vector];
        sum = Product(word, read(b + vector * kVectorBytes), sum);
      }
    }
    a += operands.a_depth_bytes;
    b += operands.b_depth_bytes;
  }
  alignas(kVectorBytes) std::array<float, Rows * Vectors * kLanes> tile;
#pragma GCC unroll 24
  for (int64_t index = 0; index < Rows * Vectors; ++index) write(tile.data() + index * kLanes, sums[index]);
  const int64_t cols = std::min(Vectors * kLanes, output.c.cols - left);
  finish_tile(matrix_of(tile.data(), Rows, Vectors * kLanes).col_range(0, cols), output, top, left);
}

/// The two loops round the micro-kernel. A strip of a meets every panel of b before the next is read.
template <WordProduct Product>
void multiply_block(const BlockOperands& operands, const BlockOutput& output) {
  static constexpr auto kTiles = []<int64_t... Index>(std::integer_sequence<int64_t, Index...>) {
    return std::array{&multiply_tile<Product, Index / kTileVectors + 1, Index % kTileVectors + 1>...};
  }(std::make_integer_sequence<int64_t, kTileRows * kTileVectors>{});
  for (int64_t top = 0; top < output.c.rows; top += kTileRows) {
    const int64_t rows = std::min(kTileRows, output.c.rows - top);
    for (int64_t left = 0; left < output.c.cols; left += kTileCols) {
      const int64_t vectors = ceil_div(std::min(kTileCols, output.c.cols - left), kLanes);
      kTiles[(rows - 1) * kTileVectors + vectors - 1](operands, output, top, left);
    }
  }
}

/// The block of b is half of the smallest L2 cache that is common with each instruction set: 1 MiB and 512 KiB.
inline constexpr TileSizes kTileSizes = {.lanes = kLanes,
                                         .tile_cols = kTileCols,
                                         .max_depth = 512,
                                         .b_block_words = (kLanes == 16 ? 512 : 256) * kKiB / kWordBytes,
                                         .c_block_rows = 2052,
                                         .c_block_cols = 1024};

inline constexpr GemmKernels kWidenedGemm = {.sizes = kTileSizes,
                                             .values_per_word = 1,
                                             .reads_in_place = true,
                                             .pack = pack_widened,
                                             .multiply = multiply_block<multiply_add>};

}  // namespace shardlab::kernels::SHARDLAB_ISA
