// Applies the epilogue to a tile of fp32 sums whose corner is (top, left), and stores it in c. The general path and the
// one in registers give the same bits.
#pragma once

#include <array>

#include "kernels/gemm_block.h"
#include "kernels/simd/elementwise.h"

namespace shardlab::kernels::SHARDLAB_ISA {

/// For any tile and any epilogue.
[[gnu::flatten, gnu::noinline]] inline void finish_tile(const ConstMatrix& sums, const BlockOutput& output, int64_t top,
                                                        int64_t left) {
  // Local copies, so that the compiler knows that no store aliases them.
  const Matrix c = output.c;
  const ConstMatrix partial = output.partial_sums;
  const Epilogue steps = output.epilogue;
  for (int64_t row = top; row < top + sums.rows; ++row) {
    const float* row_sums = floats_of(sums, row - top);
    for_each_vector(sums.cols, [&](int64_t first, int64_t count) {
      const int64_t col = left + first;
      Vec value = read(row_sums + first);
      if (partial.present()) value += load(partial, row, col, count);
      value *= steps.scale;
      if (steps.bias.present()) value += load(steps.bias, 0, col, count);
      if (steps.accumulate) value += load(c, row, col, count);
      if (steps.pre_activation.present()) store(steps.pre_activation, row, col, count, value);
      store(c, row, col, count, evaluate(steps.activation, value).value);
    });
  }
}

/// Calls body(sum, row of x, col) for each vector of a tile, unrolled, and with the dtype known when compiling.
template <int64_t Vectors, std::size_t Count, typename Byte, typename Body>
void for_each_in_tile(std::array<Vec, Count>& sums, const BasicMatrix<Byte>& x, int64_t top, int64_t left, Body body) {
  const auto with = [&](DType dtype) {
    BasicMatrix<Byte> row = {x.data, dtype, 1, x.cols, x.stride};
    row.data = row.at(top, left);
#pragma GCC unroll 24
    for (std::size_t index = 0; index < Count; ++index) {
      body(sums[index], row, index % Vectors * kLanes);
      if (index % Vectors == Vectors - 1 && index + 1 < Count) row.data = row.at(1);
    }
  };
  if (x.dtype == DType::fp32) return with(DType::fp32);
  if (x.dtype == DType::bf16) return with(DType::bf16);
  with(DType::fp16);
}

/// A tile copied from the registers to memory.
template <int64_t Vectors, std::size_t Count>
class SpilledTile {
 public:
  explicit SpilledTile(const std::array<Vec, Count>& sums) {
#pragma GCC unroll 24
    for (std::size_t index = 0; index < Count; ++index) write(values_.data() + index * kLanes, sums[index]);
  }

  [[nodiscard]] ConstMatrix view() const { return matrix_of(values_.data(), Count / Vectors, Vectors * kLanes); }

 private:
  alignas(kVectorBytes) std::array<float, Count * kLanes> values_;
};

template <int64_t Vectors>
[[gnu::flatten, gnu::noinline]] void activate_tile(const ConstMatrix& tile, const BlockOutput& output, int64_t top,
                                                   int64_t left) {
  const Epilogue& steps = output.epilogue;
  if (steps.pre_activation.present())
    SHARDLAB_ISA::convert(tile, steps.pre_activation.block(top, left, tile.rows, tile.cols));
  Matrix c = output.c;
  const float* sums = floats_of(tile);
  const auto store_all = [&, rows = tile.rows](auto function) {
    for (int64_t row = top; row < top + rows; ++row) {
#pragma GCC unroll 4
      for (int64_t vector = 0; vector < Vectors; ++vector, sums += kLanes) {
        store(c, row, left + vector * kLanes, kLanes, function(read(sums)).value);
      }
    }
  };
  if (steps.activation != Activation::silu)
    return store_all([kind = steps.activation](Vec x) { return evaluate(kind, x); });
  with_fixed_dtype(std::tie(c), [&] { store_all([](Vec x) { return silu(x); }); });
}

/// For a tile of whole vectors, which leaves the registers only for an activation.
template <int64_t Vectors, std::size_t Count>
void finish_in_registers(std::array<Vec, Count>& sums, const BlockOutput& output, int64_t top, int64_t left) {
  const auto add = [](Vec& sum, const auto& row, int64_t col) { sum += load(row, 0, col, kLanes); };
  const Epilogue& steps = output.epilogue;
  if (output.partial_sums.present()) {
    ConstMatrix partial = output.partial_sums;
    partial.dtype = DType::fp32;  // always true; stating it lets the compiler drop the other dtypes
    for_each_in_tile<Vectors>(sums, partial, top, left, add);
  }
  if (steps.scale != 1) {
#pragma GCC unroll 24
    for (std::size_t index = 0; index < Count; ++index) sums[index] *= steps.scale;
  }
  if (steps.bias.present()) {
    ConstMatrix every_row = steps.bias;
    every_row.stride = 0;
    for_each_in_tile<Vectors>(sums, every_row, top, left, add);
  }
  if (steps.accumulate) for_each_in_tile<Vectors>(sums, output.c, top, left, add);
  if (steps.activation != Activation::none || steps.pre_activation.present()) {
    return activate_tile<Vectors>(SpilledTile<Vectors, Count>(sums).view(), output, top, left);
  }
  for_each_in_tile<Vectors>(sums, output.c, top, left,
                            [](Vec sum, const Matrix& row, int64_t col) { store(row, 0, col, kLanes, sum); });
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
