// Every kernel reads and writes row-major matrices of any floating dtype, computes in fp32 and rounds once, to nearest
// even, on the way out. Kernels are single-threaded, and a result depends only on the inputs and the CPU type.
#pragma once

#include <cstddef>
#include <type_traits>

#include "core/dtype.h"

namespace shardlab::kernels {

template <typename Byte>
struct BasicMatrix {
  Byte* data = nullptr;  ///< null for an optional argument that is absent
  DType dtype = DType::fp32;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t stride = cols;  ///< elements from one row to the next

  [[nodiscard]] bool present() const { return data != nullptr; }
  [[nodiscard]] int64_t elements() const { return rows * cols; }
  [[nodiscard]] Byte* at(int64_t row, int64_t col = 0) const {
    return data + (row * stride + col) * element_bytes(dtype);
  }
  [[nodiscard]] BasicMatrix row_range(int64_t first, int64_t count) const {
    return {at(first), dtype, count, cols, stride};
  }
  [[nodiscard]] BasicMatrix col_range(int64_t first, int64_t count) const {
    return {at(0, first), dtype, rows, count, stride};
  }
  [[nodiscard]] BasicMatrix block(int64_t row, int64_t col, int64_t row_count, int64_t col_count) const {
    return {at(row, col), dtype, row_count, col_count, stride};
  }
  /// The same dense elements in rows of another length.
  [[nodiscard]] BasicMatrix with_cols(int64_t count) const { return {data, dtype, elements() / count, count}; }

  operator BasicMatrix<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {data, dtype, rows, cols, stride};
  }
};

using Matrix = BasicMatrix<std::byte>;
using ConstMatrix = BasicMatrix<const std::byte>;

inline Matrix matrix_of(float* values, int64_t rows, int64_t cols) {
  return {reinterpret_cast<std::byte*>(values), DType::fp32, rows, cols};
}
inline ConstMatrix matrix_of(const float* values, int64_t rows, int64_t cols) {
  return {reinterpret_cast<const std::byte*>(values), DType::fp32, rows, cols};
}

/// A row of an fp32 matrix.
inline float* floats_of(Matrix x, int64_t row = 0) { return reinterpret_cast<float*>(x.data) + row * x.stride; }
inline const float* floats_of(ConstMatrix x, int64_t row = 0) {
  return reinterpret_cast<const float*>(x.data) + row * x.stride;
}

}  // namespace shardlab::kernels
