#include <numbers>

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(Elementwise);

constexpr std::array<int64_t, 6> kWidths = {0, 1, 7, 16, 45, 301};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }
double gelu(double x) { return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2; }
double exact_gelu(double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }
double slope_of(double (*function)(double), double x) { return (function(x + 1e-5) - function(x - 1e-5)) / 2e-5; }

TEST_P(Elementwise, SumsAndProductsAreRoundedOnceAndWorkInPlace) {
  for (const int64_t cols : kWidths) {
    const Tensor a(dtype, 3, cols, "a");
    const Tensor b(DType::bf16, 3, cols, "b");
    const auto expect = [&](auto kernel, ConstMatrix other, const Formula& expected) {
      Tensor y(a);
      kernel(y, other, y);
      EXPECT_TRUE(matches(y, expected, dtype == DType::fp32 ? 0 : kRounding));
    };
    expect(add, b, [&](int64_t row, int64_t col) { return a(row, col) + b(row, col); });
    expect(multiply, b, [&](int64_t row, int64_t col) { return a(row, col) * b(row, col); });
    expect(add_row, b->row_range(1, 1), [&](int64_t row, int64_t col) { return a(row, col) + b(1, col); });
    expect(multiply_row, b->row_range(1, 1), [&](int64_t row, int64_t col) { return a(row, col) * b(1, col); });
  }
}

TEST_P(Elementwise, AccumulatesRowsInFp32) {
  for (const int64_t cols : kWidths) {
    const Tensor a(dtype, 50, cols, "a");
    const Tensor b(dtype, 50, cols, "b");
    const Tensor before(dtype, 1, cols, "total");
    for (const bool weighted : {false, true}) {
      const auto expected = [&](int64_t, int64_t col) {
        return before(0, col) + sum_over(50, [&](int64_t row) { return a(row, col) * (weighted ? b(row, col) : 1); });
      };
      Tensor total(before);
      accumulate_rows(a, weighted ? b : ConstMatrix{}, total);
      EXPECT_TRUE(matches(total, expected, 100 * kRounding));
    }
  }
}

TEST_P(Elementwise, ActivationsAndTheirSlopesAreGoodToAFewUlp) {
  const Tensor x(dtype, 9, 301, "x", 12);
  const Tensor dy(dtype, 9, 301, "dy");
  const std::vector<std::pair<Activation, double (*)(double)>> cases = {
      {Activation::none, [](double value) { return value; }},
      {Activation::silu, silu},
      {Activation::gelu_tanh, gelu},
      {Activation::gelu, exact_gelu},
      {Activation::sigmoid, sigmoid}};
  for (const auto& one : cases) {
    const auto function = one.second;
    Tensor y(x);
    activate(one.first, y, y);
    EXPECT_TRUE(matches(
        y, [&](int64_t row, int64_t col) { return function(x(row, col)); },
        [&](int64_t row, int64_t col) { return 3 * kRounding * (function == sigmoid ? 1 : std::abs(x(row, col))); }));
    Tensor dx(dy);
    activate_backward(one.first, dx, x, dx);
    EXPECT_TRUE(matches(
        dx, [&](int64_t row, int64_t col) { return dy(row, col) * slope_of(function, x(row, col)); }, 6 * kRounding));
  }
}

TEST_P(Elementwise, SiluKeepsItsRelativeAccuracyFarIntoBothTails) {
  const Tensor x(dtype, 20, 301, "x", 87);
  Tensor y(DType::fp32, 20, 301);
  activate(Activation::silu, x, y);
  EXPECT_TRUE(matches(
      y, [&](int64_t row, int64_t col) { return silu(x(row, col)); },
      [&](int64_t row, int64_t col) { return 5 * kRounding * std::abs(silu(x(row, col))); }));
}

TEST_P(Elementwise, ActivationsPassOnInfinityAndNan) {
  const std::array inputs = {kInf, -kInf, kNan, 1024.0, -1024.0, 0.0};
  const std::array outputs = {kInf, kNan, kNan, 1024.0, 0.0, 0.0};
  for (const Activation activation : {Activation::silu, Activation::gelu_tanh, Activation::gelu}) {
    Tensor x(dtype, 1, std::ssize(inputs));
    x.fill([&](int64_t, int64_t col) { return inputs[col]; });
    activate(activation, x, x);
    EXPECT_TRUE(matches(
        x, [&](int64_t, int64_t col) { return outputs[col]; }, 0));
  }
}

TEST_P(Elementwise, SwigluAndItsBackwardWorkInPlace) {
  for (const int64_t cols : kWidths) {
    const Tensor gate(dtype, 3, cols, "gate", 4);
    const Tensor up(dtype, 3, cols, "up");
    const Tensor dy(dtype, 3, cols, "dy");
    Tensor y(up);
    swiglu(gate, y, y);
    EXPECT_TRUE(matches(
        y, [&](int64_t r, int64_t c) { return silu(gate(r, c)) * up(r, c); }, 16 * kRounding));
    Tensor dgate(gate);
    Tensor dup(up);
    swiglu_backward(dy, dgate, dup, dgate, dup);
    EXPECT_TRUE(matches(
        dgate, [&](int64_t r, int64_t c) { return dy(r, c) * up(r, c) * slope_of(silu, gate(r, c)); }, 6 * kRounding));
    EXPECT_TRUE(matches(
        dup, [&](int64_t r, int64_t c) { return dy(r, c) * silu(gate(r, c)); }, 16 * kRounding));
  }
}

TEST_P(Elementwise, ScalesByANumberOrAColumnAndTakesDotProductsOfRows) {
  for (const int64_t cols : kWidths) {
    const Tensor x(dtype, 3, cols, "x");
    const Tensor other(DType::fp32, 3, cols, "other");
    Tensor column(dtype, 3, 1, "column");
    Tensor scaled(x);
    scale(-1.75F, scaled, scaled);
    EXPECT_TRUE(matches(
        scaled, [&](int64_t r, int64_t c) { return -1.75 * x(r, c); }, 0));
    Tensor y(x);
    multiply_column(y, column, y);
    EXPECT_TRUE(matches(
        y, [&](int64_t r, int64_t c) { return x(r, c) * column(r, 0); }, 0));
    dot_rows(x, other, column);
    const auto dot = [&](int64_t r, int64_t) {
      return sum_over(cols, [&](int64_t c) { return x(r, c) * other(r, c); });
    };
    EXPECT_TRUE(matches(column, dot, 64 * kRounding));
  }
}

TEST_P(Elementwise, ClampedSwigluHasGradientsUpToTheLimitAndNoneBeyond) {
  constexpr double kLimit = 2;
  const auto unclamped = [](double gate, double up) { return (up + 1) * gate * sigmoid(1.702 * gate); };
  Tensor gate(dtype, 5, 45, "gate", 4);
  Tensor up(dtype, 5, 45, "up", 4);
  gate.set(0, 0, kLimit);
  up.set(0, 1, kLimit);
  up.set(0, 2, -kLimit);
  const Tensor dy(dtype, 5, 45, "dy");
  const auto gate_at = [&](int64_t r, int64_t c) { return std::min(gate(r, c), kLimit); };
  const auto up_at = [&](int64_t r, int64_t c) { return std::clamp(up(r, c), -kLimit, kLimit); };
  Tensor y(up);
  clamped_swiglu(kLimit, gate, y, y);
  EXPECT_TRUE(matches(
      y, [&](int64_t r, int64_t c) { return unclamped(gate_at(r, c), up_at(r, c)); }, 24 * kRounding));

  Tensor dgate(gate);
  Tensor dup(up);
  clamped_swiglu_backward(kLimit, dy, dgate, dup, dgate, dup);
  const auto by_gate = [&](int64_t r, int64_t c) {
    double at = gate(r, c);
    return at > kLimit ? 0 : dy(r, c) * slope_by(at, [&] { return unclamped(at, up_at(r, c)); });
  };
  const auto by_up = [&](int64_t r, int64_t c) {
    double at = up(r, c);
    return std::abs(at) > kLimit ? 0 : dy(r, c) * slope_by(at, [&] { return unclamped(gate_at(r, c), at); });
  };
  EXPECT_TRUE(matches(dgate, by_gate, 16 * kRounding));
  EXPECT_TRUE(matches(dup, by_up, 16 * kRounding));
}

TEST_P(Elementwise, SoftCapKeepsItsRelativeAccuracyFromTinyValuesToSaturation) {
  const auto capped = [](double value) { return 30 * std::tanh(value / 30); };
  for (const double size : {0.001, 1.0, 60.0, 9000.0}) {
    const Tensor x(dtype, 3, 301, "x", size);
    const auto expected = [&](int64_t r, int64_t c) { return capped(x(r, c)); };
    Tensor y(x);
    soft_cap(30, y, y);
    EXPECT_TRUE(matches(y, expected, [&](int64_t r, int64_t c) { return 6 * kRounding * std::abs(expected(r, c)); }));

    Tensor wide_y(DType::fp32, 3, 301);
    soft_cap(30, x, wide_y);
    const Tensor dy(dtype, 3, 301, "dy");
    Tensor dx(dy);
    soft_cap_backward(30, dx, wide_y, dx);
    EXPECT_TRUE(matches(
        dx, [&](int64_t r, int64_t c) { return dy(r, c) * slope_of(capped, x(r, c)); }, 12 * kRounding));
  }
  const std::array inputs = {kInf, -kInf, kNan};
  Tensor x(dtype, 1, 3);
  x.fill([&](int64_t, int64_t col) { return inputs[col]; });
  soft_cap(30, x, x);
  EXPECT_TRUE(matches(
      x, [&](int64_t, int64_t col) { return capped(inputs[col]); }, 0));
}

TEST(ElementwiseArguments, MustAgree) {
  Tensor wide(DType::fp32, 2, 3);
  Tensor tall(DType::fp32, 3, 2);
  EXPECT_THROW(add(wide, wide, tall), std::logic_error);
  EXPECT_THROW(convert(wide, tall), std::logic_error);
  EXPECT_THROW(add_row(wide, wide, wide), std::logic_error);
  EXPECT_THROW(multiply_column(wide, wide, wide), std::logic_error);
  EXPECT_THROW(dot_rows(wide, wide, tall->col_range(0, 1)), std::logic_error);
  EXPECT_THROW(soft_cap(0, wide, wide), std::logic_error);
  EXPECT_THROW(clamped_swiglu(0, wide, wide, wide), std::logic_error);
}

}  // namespace
}  // namespace shardlab::kernels
