#include <numbers>

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(Elementwise);

constexpr std::array<int64_t, 6> kWidths = {0, 1, 7, 16, 45, 301};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return x * sigmoid(x); }
double gelu(double x) { return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2; }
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
      {Activation::none, [](double value) { return value; }}, {Activation::silu, silu}, {Activation::gelu_tanh, gelu}};
  for (const auto& one : cases) {
    const auto function = one.second;
    Tensor y(x);
    activate(one.first, y, y);
    EXPECT_TRUE(matches(
        y, [&](int64_t row, int64_t col) { return function(x(row, col)); },
        [&](int64_t row, int64_t col) { return 3 * kRounding * std::abs(x(row, col)); }));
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
  for (const Activation activation : {Activation::silu, Activation::gelu_tanh}) {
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

TEST(ElementwiseArguments, MustAgree) {
  Tensor wide(DType::fp32, 2, 3);
  Tensor tall(DType::fp32, 3, 2);
  EXPECT_THROW(add(wide, wide, tall), std::logic_error);
  EXPECT_THROW(convert(wide, tall), std::logic_error);
  EXPECT_THROW(add_row(wide, wide, wide), std::logic_error);
}

}  // namespace
}  // namespace shardlab::kernels
