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

/// The tile and a row of b fill 28 of the 32 registers of AVX-512 and NEON, and 14 of AVX2's 16.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kTileVectors = kVectorRegisters / 8;
inline constexpr int64_t kTileCols = kTileVectors * kLanes;

inline constexpr int64_t kCacheLineBytes = 64;

/// sum + a * b, lane by lane, for vectors of words.
using WordProduct = Vec (*)(Vec a, Vec b, Vec sum);

template <WordProduct Product, int64_t Rows, int64_t Vectors>
void add_outer_product(const std::byte* a, int64_t a_row_bytes, const std::byte* b,
                       std::array<Vec, Rows * Vectors>& sums) {
#pragma GCC unroll 6
  for (int64_t row = 0; row < Rows; ++row) {
    const Vec word = splat(read<float>(a + row * a_row_bytes));
#pragma GCC unroll 4
    for (int64_t vector = 0; vector < Vectors; ++vector) {
      Vec& sum = sums[row * Vectors + vector];
      sum = Product(word, read(b + vector * kVectorBytes), sum);
    }
  }
}

inline void prefetch_rows(const std::byte* first, int64_t row_bytes) {
#pragma GCC unroll 6
  for (int64_t row = 0; row < kTileRows; ++row) __builtin_prefetch(first + row * row_bytes);
}

template <int64_t Rows, int64_t Vectors>
void finish(std::array<Vec, Rows * Vectors>& sums, const BlockOutput& output, int64_t top, int64_t left) {
  const int64_t cols = std::min(Vectors * kLanes, output.c.cols - left);
  if constexpr (Rows == kTileRows) {
    if (cols == Vectors * kLanes) return finish_in_registers<Vectors>(sums, output, top, left);
  }
  finish_tile(SpilledTile<Vectors, Rows * Vectors>(sums).view().col_range(0, cols), output, top, left);
}

template <WordProduct Product, int64_t Rows, int64_t Vectors>
[[gnu::flatten]] void multiply_tile(const BlockOperands& operands, const BlockOutput& output, int64_t top,
                                    int64_t left) {
  const std::byte* a = operands.a + top * operands.a_row_bytes;
  const std::byte* b = operands.b + left / kTileCols * operands.b_panel_bytes;
  std::array<Vec, Rows * Vectors> sums{};
  const auto advance = [&](int64_t words) {
    for (; words > 0; --words, a += operands.a_depth_bytes, b += operands.b_depth_bytes) {
      add_outer_product<Product, Rows, Vectors>(a, operands.a_row_bytes, b, sums);
    }
  };
  int64_t remaining = operands.depth;
  if constexpr (Rows == kTileRows && Vectors == kTileVectors) {
    // Meanwhile fetch this tile of c and, under the last panel, the next strip of a.
    const int64_t c_bytes = element_bytes(output.c.dtype);
    const bool last_panel = left + kTileCols >= output.c.cols;
    constexpr int64_t kLineWords = kCacheLineBytes / kWordBytes;
    for (int64_t line = 0; remaining >= kLineWords; remaining -= kLineWords, line += kCacheLineBytes) {
      if (line < kTileCols * c_bytes) prefetch_rows(output.c.at(top, left) + line, output.c.stride * c_bytes);
      if (last_panel) prefetch_rows(a + Rows * operands.a_row_bytes, operands.a_row_bytes);
      advance(kLineWords);
    }
  }
  advance(remaining);
  finish<Rows, Vectors>(sums, output, top, left);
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

/// The block of b is half of the smallest L2 cache that is common with each instruction set: 1 MiB with AVX-512, and
/// 512 KiB with AVX2 and on Kunpeng 920.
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
