// The contract between the GEMM's blocking loops, its packing and its micro-kernels.
//
// Micro-kernels read 32-bit words. A word is one fp32 value or, where the CPU multiplies bf16 itself, two bf16 values
// that are neighbours along k. Depth is k counted in words.
#pragma once

#include "kernels/gemm.h"

namespace shardlab::kernels {

inline constexpr int64_t kWordBytes = 4;

struct TileSizes {
  int64_t lanes = 0;          ///< words in a vector
  int64_t tile_cols = 0;      ///< columns of c that a micro-kernel holds in registers: the width of a panel of b
  int64_t max_depth = 0;      ///< words summed in one pass over c
  int64_t b_block_words = 0;  ///< the block of b that stays in the L2 cache
  int64_t c_block_rows = 0;   ///< with c_block_cols, bounds the packed a and the sums kept between passes
  int64_t c_block_cols = 0;
};

/// Turns `source` into words and writes them, or their transpose, to `packed`. Whole vectors are written, padded with
/// zeros: the columns of `packed`, and its rows if transposed, are rounded up to the lane count.
struct PackTask {
  ConstMatrix source;
  bool k_is_rows = false;  ///< k counts the source's rows and not its columns
  bool transpose = false;
  std::byte* packed = nullptr;
  int64_t stride_bytes = 0;
};

/// Word (row, p) of a is at a + row * a_row_bytes + p * a_depth_bytes. Panel j of b starts at b + j * b_panel_bytes,
/// and each of its rows is a whole number of vectors.
struct BlockOperands {
  const std::byte* a = nullptr;
  int64_t a_row_bytes = 0;
  int64_t a_depth_bytes = 0;
  const std::byte* b = nullptr;
  int64_t b_panel_bytes = 0;
  int64_t b_depth_bytes = 0;
  int64_t depth = 0;
};

/// c = epilogue(partial_sums + product). All the views cover the same block.
struct BlockOutput {
  Matrix c;
  ConstMatrix partial_sums;  ///< fp32, absent in the first pass
  Epilogue epilogue;
};

struct GemmKernels {
  TileSizes sizes;
  int64_t values_per_word = 1;
  bool reads_in_place = false;  ///< operands that are words already need no packing
  void (*pack)(const PackTask&) = nullptr;
  void (*multiply)(const BlockOperands&, const BlockOutput&) = nullptr;
};

}  // namespace shardlab::kernels
