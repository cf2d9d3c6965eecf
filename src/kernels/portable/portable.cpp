// The path for any CPU, where Eigen stands in for the micro-kernel.
#include <Eigen/Core>
#include <algorithm>
#include <array>

#include "kernels/simd/gemm_epilogue.h"
#include "kernels/simd/gemm_pack.h"
#include "kernels/simd/make_backend.h"

namespace shardlab::kernels {
namespace portable {
namespace {

/// Small enough that Eigen keeps its own packed copies on the stack.
constexpr int64_t kTile = 96;
constexpr TileSizes kTileSizes = {.lanes = kLanes,
                                  .tile_cols = kTile,
                                  .max_depth = 256,
                                  .b_block_words = 64 * kKiB,
                                  .c_block_rows = 10 * kTile,
                                  .c_block_cols = 10 * kTile};

using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

auto view(const std::byte* words, int64_t rows, int64_t cols, int64_t row_bytes) {
  return Eigen::Map<const RowMajor, Eigen::Unaligned, Eigen::OuterStride<>>(
      reinterpret_cast<const float*>(words), rows, cols, Eigen::OuterStride<>(row_bytes / kWordBytes));
}

void multiply_block(const BlockOperands& operands, const BlockOutput& output) {
  alignas(64) std::array<float, kTile * kTile> sums;
  for (int64_t top = 0; top < output.c.rows; top += kTile) {
    const int64_t rows = std::min(kTile, output.c.rows - top);
    const auto a = view(operands.a + top * operands.a_row_bytes, rows, operands.depth, operands.a_row_bytes);
    for (int64_t left = 0; left < output.c.cols; left += kTile) {
      const int64_t cols = std::min(kTile, output.c.cols - left);
      const int64_t padded_cols = round_up(cols, kLanes);
      const std::byte* panel = operands.b + left / kTile * operands.b_panel_bytes;
      Eigen::Map<RowMajor>(sums.data(), rows, padded_cols).noalias() =
          a * view(panel, operands.depth, padded_cols, operands.b_depth_bytes);
      finish_tile(matrix_of(sums.data(), rows, padded_cols).col_range(0, cols), output, top, left);
    }
  }
}

/// Operands are always packed, because the order in which Eigen sums can depend on their alignment.
constexpr GemmKernels kEigenGemm = {.sizes = kTileSizes,
                                    .values_per_word = 1,
                                    .reads_in_place = false,
                                    .pack = pack_widened,
                                    .multiply = multiply_block};

}  // namespace
}  // namespace portable

constinit const Backend kPortableBackend = portable::make_backend(portable::kEigenGemm, portable::kEigenGemm);

}  // namespace shardlab::kernels
