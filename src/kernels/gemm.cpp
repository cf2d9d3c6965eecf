// The blocking loops, after Van Zee and van de Geijn, "BLIS: A framework for rapidly instantiating BLAS functionality"
// (2015), with the roles of a and b exchanged because c is row-major. From the outside in:
//
//   for each block of c
//     for each pass along k            pack a; sums wait in fp32 for the next pass
//       for each block of b            pack it into panels, to stay in the L2 cache
//         for each strip of a, for each panel: the micro-kernel
#include "kernels/gemm.h"

#include <algorithm>

#include "core/units.h"
#include "kernels/backend.h"
#include "kernels/checks.h"
#include "kernels/scratch.h"

namespace shardlab::kernels {
namespace {

/// An operand this small fits in the L1 cache unpacked, so packing it would gain nothing.
constexpr int64_t kInPlaceBytes = 32 * kKiB;
constexpr int64_t kLateRows = 12;  // a multiple of every micro-kernel's

/// A [lines, k] operand, where a line is a row of c for a and a column of c for b.
struct Operand {
  ConstMatrix stored;
  bool k_is_rows = false;

  [[nodiscard]] int64_t lines() const { return k_is_rows ? stored.cols : stored.rows; }
  [[nodiscard]] int64_t k() const { return k_is_rows ? stored.rows : stored.cols; }
  [[nodiscard]] int64_t row_bytes() const { return stored.stride * element_bytes(stored.dtype); }
  [[nodiscard]] bool small() const { return stored.rows * row_bytes() <= kInPlaceBytes; }
  [[nodiscard]] Operand line_range(int64_t first, int64_t count) const {
    return {k_is_rows ? stored.col_range(first, count) : stored.row_range(first, count), k_is_rows};
  }
  [[nodiscard]] Operand k_range(int64_t first, int64_t count) const {
    return {k_is_rows ? stored.row_range(first, count) : stored.col_range(first, count), k_is_rows};
  }
};

/// The step that cuts `total` into the fewest pieces of about `limit` at most, and as evenly as `multiple` allows.
int64_t even_step(int64_t total, int64_t limit, int64_t multiple) {
  return total <= limit ? total : round_up(ceil_div(total, ceil_div(total, limit)), multiple);
}

bool needs_no_packing(const GemmKernels& kernels, const Operand& x) {
  if (!kernels.reads_in_place) return false;
  if (kernels.values_per_word == 1) return x.stored.dtype == DType::fp32;
  return !x.k_is_rows && x.k() % 2 == 0;
}

void prepare_a(const GemmKernels& kernels, const Operand& a, BlockOperands& operands) {
  if (needs_no_packing(kernels, a) && (!a.k_is_rows || a.small())) {
    operands.a = a.stored.data;
    operands.a_row_bytes = a.k_is_rows ? kWordBytes : a.row_bytes();
    operands.a_depth_bytes = a.k_is_rows ? a.row_bytes() : kWordBytes;
    return;
  }
  thread_local Scratch scratch;
  const int64_t lanes = kernels.sizes.lanes;
  // An odd number of vectors, so that rows do not all fall in the same cache sets.
  const int64_t row_bytes = (ceil_div(operands.depth, lanes) / 2 * 2 + 1) * lanes * kWordBytes;
  std::byte* packed = scratch.bytes(round_up(a.lines(), lanes) * row_bytes);
  kernels.pack({a.stored, a.k_is_rows, a.k_is_rows, packed, row_bytes});
  operands.a = packed;
  operands.a_row_bytes = row_bytes;
  operands.a_depth_bytes = kWordBytes;
}

void prepare_b(const GemmKernels& kernels, const Operand& b, BlockOperands& operands) {
  const TileSizes& sizes = kernels.sizes;
  if (needs_no_packing(kernels, b) && b.k_is_rows && b.small() && b.lines() % sizes.lanes == 0) {
    operands.b = b.stored.data;
    operands.b_panel_bytes = sizes.tile_cols * kWordBytes;
    operands.b_depth_bytes = b.row_bytes();
    return;
  }
  thread_local Scratch scratch;
  operands.b_depth_bytes = std::min(sizes.tile_cols, round_up(b.lines(), sizes.lanes)) * kWordBytes;
  operands.b_panel_bytes = round_up(operands.depth, sizes.lanes) * operands.b_depth_bytes;
  std::byte* panel = scratch.bytes(ceil_div(b.lines(), sizes.tile_cols) * operands.b_panel_bytes);
  operands.b = panel;
  for (int64_t left = 0; left < b.lines(); left += sizes.tile_cols, panel += operands.b_panel_bytes) {
    const Operand part = b.line_range(left, std::min(sizes.tile_cols, b.lines() - left));
    kernels.pack({part.stored, b.k_is_rows, !b.k_is_rows, panel, operands.b_depth_bytes});
  }
}

BlockOutput part_of(BlockOutput output, int64_t top, int64_t left, int64_t rows, int64_t cols) {
  Epilogue& epilogue = output.epilogue;
  output.c = output.c.block(top, left, rows, cols);
  if (output.partial_sums.present()) output.partial_sums = output.partial_sums.block(top, left, rows, cols);
  if (epilogue.bias.present()) epilogue.bias = epilogue.bias.col_range(left, cols);
  if (epilogue.pre_activation.present()) epilogue.pre_activation = epilogue.pre_activation.block(top, left, rows, cols);
  return output;
}

void multiply_pass(const GemmKernels& kernels, const Operand& a, const Operand& b, const BlockOutput& output) {
  const TileSizes& sizes = kernels.sizes;
  BlockOperands operands = {.depth = ceil_div(a.k(), kernels.values_per_word)};
  // Rows that only need widening are so cheap to pack that it pays to do so for each block of b, into the L1 cache.
  const bool packs_late = !a.k_is_rows && !needs_no_packing(kernels, a);
  if (!packs_late) prepare_a(kernels, a, operands);
  const int64_t row_step = packs_late ? kLateRows : a.lines();
  const int64_t step = even_step(b.lines(), sizes.b_block_words / operands.depth, sizes.tile_cols);
  for (int64_t left = 0; left < b.lines(); left += step) {
    const int64_t cols = std::min(step, b.lines() - left);
    prepare_b(kernels, b.line_range(left, cols), operands);
    for (int64_t top = 0; top < a.lines(); top += row_step) {
      const int64_t rows = std::min(row_step, a.lines() - top);
      if (packs_late) prepare_a(kernels, a.line_range(top, rows), operands);
      kernels.multiply(operands, part_of(output, top, left, rows, cols));
    }
  }
}

void multiply_in_passes(const GemmKernels& kernels, const Operand& a, const Operand& b, BlockOutput output) {
  const int64_t per_word = kernels.values_per_word;
  const int64_t step = even_step(a.k(), kernels.sizes.max_depth * per_word, kernels.sizes.lanes * per_word);
  int64_t first = 0;
  for (; first + step < a.k(); first += step) {
    thread_local Scratch scratch;
    const Matrix sums = scratch.matrix(a.lines(), round_up(b.lines(), kernels.sizes.lanes)).col_range(0, b.lines());
    multiply_pass(kernels, a.k_range(first, step), b.k_range(first, step),
                  {.c = sums, .epilogue = {.accumulate = first > 0}});
    output.partial_sums = sums;
  }
  multiply_pass(kernels, a.k_range(first, a.k() - first), b.k_range(first, a.k() - first), output);
}

}  // namespace

GemmShape gemm_shape(Layout layout, ConstMatrix a, ConstMatrix b, ConstMatrix c, const Epilogue& epilogue) {
  const int64_t m = layout == Layout::tn ? a.cols : a.rows;
  const int64_t k = layout == Layout::tn ? a.rows : a.cols;
  const int64_t n = layout == Layout::nt ? b.rows : b.cols;
  ensure(a.dtype == b.dtype, "gemm: a is {} and b is {}; they must agree", name_of(a.dtype), name_of(b.dtype));
  expect_shape("gemm: b", b, layout == Layout::nt ? n : k, layout == Layout::nt ? k : n);
  expect_shape("gemm: c", c, m, n);
  if (epilogue.bias.present()) expect_shape("gemm: the bias", epilogue.bias, 1, n);
  if (epilogue.pre_activation.present()) expect_shape("gemm: the pre-activation", epilogue.pre_activation, m, n);
  return {m, n, k};
}

void gemm(Layout layout, ConstMatrix a, ConstMatrix b, Matrix c, const Epilogue& epilogue) {
  const auto [m, n, k] = gemm_shape(layout, a, b, c, epilogue);
  const GemmKernels& kernels = a.dtype == DType::bf16 ? backend().gemm_bf16 : backend().gemm;
  const BlockOutput output = {.c = c, .epilogue = epilogue};
  if (k == 0) {
    kernels.multiply({}, output);
    return;
  }
  const Operand a_lines = {a, layout == Layout::tn};
  const Operand b_lines = {b, layout != Layout::nt};
  const int64_t row_step = even_step(m, kernels.sizes.c_block_rows, 1);
  const int64_t col_step = even_step(n, kernels.sizes.c_block_cols, kernels.sizes.tile_cols);
  for (int64_t top = 0; top < m; top += row_step) {
    const int64_t rows = std::min(row_step, m - top);
    for (int64_t left = 0; left < n; left += col_step) {
      const int64_t cols = std::min(col_step, n - left);
      multiply_in_passes(kernels, a_lines.line_range(top, rows), b_lines.line_range(left, cols),
                         part_of(output, top, left, rows, cols));
    }
  }
}

}  // namespace shardlab::kernels
