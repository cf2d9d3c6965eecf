#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <string>
#include <tuple>
#include <vector>

#include "core/random.h"
#include "kernels/elementwise.h"
#include "kernels/isa.h"

namespace shardlab::kernels {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
/// The relative error of one rounding to fp32.
inline constexpr double kRounding = 0x1p-24;

/// The most that rounding `value` to a dtype can change it by: half a unit in the last place.
inline double rounding_error(DType dtype, double value) {
  if (dtype == DType::fp16) return std::max(std::abs(value) * 0x1p-11, 0x1p-25);
  return std::max(std::abs(value), 0x1p-126) * (dtype == DType::bf16 ? 0x1p-8 : kRounding);
}

using Formula = std::function<double(int64_t row, int64_t col)>;

/// A strided, misaligned matrix amid NaNs, which spoil any result that reads them and must outlast the test.
class Tensor {
 public:
  /// Starts as NaNs.
  Tensor(DType dtype, int64_t rows, int64_t cols, int64_t offset = 1, int64_t gap = 3)
      : bytes_((offset + rows * (cols + gap) + 32) * element_bytes(dtype), kNanByte),
        view_{bytes_.data() + offset * element_bytes(dtype), dtype, rows, cols, cols + gap} {}

  /// Uniform in [-size, size].
  Tensor(DType dtype, int64_t rows, int64_t cols, std::string_view name, double size = 1) : Tensor(dtype, rows, cols) {
    const RandomStream random(1, name);
    fill([&](int64_t row, int64_t col) { return size * (2 * random.uniform(row * cols + col) - 1); });
  }

  Tensor(const Tensor& other) : Tensor(other.view_.dtype, other.view_.rows, other.view_.cols) { convert(other, view_); }
  Tensor& operator=(const Tensor&) = delete;

  ~Tensor() {
    for (int64_t row = 0; row < view_.rows; ++row) std::fill(view_.at(row), view_.at(row, view_.cols), kNanByte);
    EXPECT_EQ(std::count(bytes_.begin(), bytes_.end(), kNanByte), std::ssize(bytes_)) << "written out of bounds";
  }

  operator Matrix() { return view_; }
  operator ConstMatrix() const { return view_; }
  const Matrix* operator->() const { return &view_; }

  double operator()(int64_t row, int64_t col) const {
    float value = 0;
    convert(view_.block(row, col, 1, 1), matrix_of(&value, 1, 1));
    return value;
  }

  void set(int64_t row, int64_t col, double value) {
    const auto narrow = static_cast<float>(value);
    convert(matrix_of(&narrow, 1, 1), view_.block(row, col, 1, 1));
  }

  void fill(const Formula& formula) {
    for (int64_t row = 0; row < view_.rows; ++row) {
      for (int64_t col = 0; col < view_.cols; ++col) set(row, col, formula(row, col));
    }
  }

 private:
  static constexpr std::byte kNanByte{0xff};
  std::vector<std::byte> bytes_;
  Matrix view_;
};

/// A matrix in double precision.
struct Table {
  explicit Table(const Tensor& x) : Table(x->rows, x->cols) {
    for (int64_t index = 0; index < x->elements(); ++index) values[index] = x(index / cols, index % cols);
  }
  Table(int64_t rows, int64_t width) : cols(width), values(rows * width) {}
  double& at(int64_t row, int64_t col) { return values[row * cols + col]; }
  double operator()(int64_t row, int64_t col) const { return values[row * cols + col]; }

  int64_t cols;
  std::vector<double> values;
};

/// The derivative of `function` by `value`, which it reads, from central differences.
inline double slope_by(double& value, const std::function<double()>& function) {
  constexpr double kStep = 1e-5;
  const double middle = value;
  value = middle + kStep;
  const double above = function();
  value = middle - kStep;
  const double below = function();
  value = middle;
  return (above - below) / (2 * kStep);
}

/// The gradient of `loss` by x, which it reads.
inline Formula gradient_by(Table& x, const std::function<double()>& loss) {
  return [&x, loss](int64_t row, int64_t col) { return slope_by(x.at(row, col), loss); };
}

/// The loss whose gradient by y is dy.
inline double weighted_sum(const Table& y, const Table& dy) {
  return std::inner_product(y.values.begin(), y.values.end(), dy.values.begin(), 0.0);
}

inline double sum_over(int64_t count, const std::function<double(int64_t)>& term) {
  double sum = 0;
  for (int64_t index = 0; index < count; ++index) sum += term(index);
  return sum;
}

/// Each element is within `fp32_error` of the formula, before one rounding to the tensor's dtype.
inline testing::AssertionResult matches(const Tensor& actual, const Formula& expected, const Formula& fp32_error) {
  for (int64_t row = 0; row < actual->rows; ++row) {
    for (int64_t col = 0; col < actual->cols; ++col) {
      const double want = expected(row, col);
      const double got = actual(row, col);
      if (got == want || (std::isnan(got) && std::isnan(want))) continue;
      const double slack = fp32_error(row, col);
      const double allowed = slack + rounding_error(actual->dtype, std::abs(want) + slack);
      if (std::isfinite(want) && std::abs(got - want) <= allowed) continue;
      return testing::AssertionFailure() << "element (" << row << ", " << col << ") of [" << actual->rows << ", "
                                         << actual->cols << "] is " << got << ", off " << want << " by " << got - want
                                         << " where " << allowed << " is allowed";
    }
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult matches(const Tensor& actual, const Formula& expected, double fp32_error) {
  return matches(actual, expected, [&](int64_t, int64_t) { return fp32_error; });
}

inline bool same_bits(ConstMatrix a, ConstMatrix b) {
  for (int64_t row = 0; row < a.rows; ++row) {
    if (!std::equal(a.at(row), a.at(row, a.cols), b.at(row), b.at(row, b.cols))) return false;
  }
  return a.rows == b.rows;
}

/// Runs a test on every instruction set that the host has, in every floating dtype.
class KernelTest : public testing::TestWithParam<std::tuple<Isa, DType>> {
 protected:
  void SetUp() override { select_isa(std::get<Isa>(GetParam())); }
  void TearDown() override { select_isa(supported_isas().back()); }

  const DType dtype = std::get<DType>(GetParam());
};

inline std::string name_of_case(const testing::TestParamInfo<KernelTest::ParamType>& info) {
  return std::string(name_of(std::get<Isa>(info.param))) + "_" + std::string(name_of(std::get<DType>(info.param)));
}

#define SHARDLAB_KERNEL_SUITE(Suite)                                                                                 \
  using Suite = KernelTest; /* NOLINT(bugprone-macro-parentheses): a type's name */                                  \
  INSTANTIATE_TEST_SUITE_P(                                                                                          \
      , Suite,                                                                                                       \
      testing::Combine(testing::ValuesIn(supported_isas()), testing::Values(DType::fp32, DType::bf16, DType::fp16)), \
      name_of_case)

}  // namespace shardlab::kernels
