// A kernel given the wrong shape would write out of bounds, so arguments are checked in release builds too.
#pragma once

#include <string_view>

#include "core/errors.h"
#include "kernels/matrix.h"

namespace shardlab::kernels {

inline void expect_shape(std::string_view what, ConstMatrix x, int64_t rows, int64_t cols) {
  ensure(x.rows == rows && x.cols == cols, "{} is [{}, {}] and must be [{}, {}]", what, x.rows, x.cols, rows, cols);
  ensure(x.dtype != DType::int32, "{} is int32 and must be fp32, bf16 or fp16", what);
}

inline void expect_floating(std::string_view what, ConstMatrix x) { expect_shape(what, x, x.rows, x.cols); }

inline void expect_fp32(std::string_view what, ConstMatrix x, int64_t rows, int64_t cols) {
  expect_shape(what, x, rows, cols);
  ensure(x.dtype == DType::fp32, "{} is {} and must be fp32", what, name_of(x.dtype));
}

template <typename... Others>
void expect_alike(std::string_view what, ConstMatrix first, Others... others) {
  expect_floating(what, first);
  (expect_shape(what, others, first.rows, first.cols), ...);
}

inline void expect_count(std::string_view what, std::size_t count, int64_t rows) {
  ensure(static_cast<int64_t>(count) == rows, "there are {} {} for {} rows", count, what, rows);
}

}  // namespace shardlab::kernels
