#include "kernels/norm.h"

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(Norm);

constexpr float kEps = 1e-3F;
constexpr int64_t kRows = 5;

struct Moments {
  Moments(NormKind kind, const Tensor& x) {
    const auto width = static_cast<double>(x->cols);
    for (int64_t row = 0; row < kRows; ++row) {
      mean[row] = kind == NormKind::layer ? sum_over(x->cols, [&](int64_t col) { return x(row, col); }) / width : 0;
      const double squares = sum_over(x->cols, [&](int64_t col) { return std::pow(x(row, col) - mean[row], 2); });
      reciprocal[row] = 1 / std::sqrt(squares / width + kEps);
    }
  }

  std::array<double, kRows> mean{};
  std::array<double, kRows> reciprocal{};
};

void expect_formulas(NormKind kind, DType dtype, int64_t cols, bool affine) {
  const Tensor x(dtype, kRows, cols, "x", 3);
  const Tensor dy(dtype, kRows, cols, "dy");
  const Tensor gain(dtype, 1, cols, "gain");
  const Tensor bias(dtype, 1, cols, "bias");
  const Moments moments(kind, x);
  const auto unit = [&](int64_t r, int64_t c) { return (x(r, c) - moments.mean[r]) * moments.reciprocal[r]; };
  const auto optional = [&](const Tensor& row) { return affine ? row : ConstMatrix{}; };

  Tensor y(dtype, kRows, cols);
  Tensor stats(DType::fp32, kRows, 2);
  normalize(kind, kEps, x, optional(gain), optional(bias), y, stats);
  EXPECT_TRUE(matches(
      y, [&](int64_t r, int64_t c) { return affine ? unit(r, c) * gain(0, c) + bias(0, c) : unit(r, c); },
      12 * kRounding));
  EXPECT_TRUE(matches(
      stats, [&](int64_t r, int64_t c) { return c == 0 ? moments.mean[r] : moments.reciprocal[r]; },
      [&](int64_t r, int64_t) { return 4 * kRounding * std::max(1.0, moments.reciprocal[r]); }));

  const auto through_jacobian = [&](int64_t r, int64_t c) {
    return moments.reciprocal[r] * sum_over(cols, [&](int64_t out) {
             const double shared = (kind == NormKind::layer ? 1 : 0) + unit(r, out) * unit(r, c);
             return dy(r, out) * (affine ? gain(0, out) : 1) *
                    ((out == c ? 1 : 0) - shared / static_cast<double>(cols));
           });
  };
  Tensor dx(dy);
  normalize_backward(kind, dx, x, stats, optional(gain), dx);
  EXPECT_TRUE(
      matches(dx, through_jacobian, [&](int64_t r, int64_t) { return 12 * kRounding * moments.reciprocal[r]; }));

  Tensor dgain(gain);
  Tensor dbias(bias);
  accumulate_norm_gradients(dy, x, stats, dgain, affine ? dbias : Matrix{});
  const auto gain_sum = [&](int64_t, int64_t c) {
    return gain(0, c) + sum_over(kRows, [&](int64_t r) { return dy(r, c) * unit(r, c); });
  };
  const auto bias_sum = [&](int64_t, int64_t c) {
    return bias(0, c) + sum_over(affine ? kRows : 0, [&](int64_t r) { return dy(r, c); });
  };
  EXPECT_TRUE(matches(dgain, gain_sum, 24 * kRounding));
  EXPECT_TRUE(matches(dbias, bias_sum, 12 * kRounding));
}

TEST_P(Norm, ForwardAndBackwardMatchTheirFormulas) {
  for (const NormKind kind : {NormKind::rms, NormKind::layer}) {
    for (const int64_t cols : {1, 7, 64, 261}) {
      expect_formulas(kind, dtype, cols, cols != 64);
      if (cols == 7) expect_formulas(kind, dtype, cols, false);
    }
  }
}

TEST_P(Norm, LayerNormKeepsASmallSpreadOnALargeMean) {
  Tensor x(DType::fp32, 1, 34);
  x.fill([](int64_t, int64_t col) { return col % 2 == 0 ? 10001 : 9999; });
  Tensor y(dtype, 1, 34);
  Tensor stats(DType::fp32, 1, 2);
  normalize(NormKind::layer, 0, x, {}, {}, y, stats);
  EXPECT_TRUE(matches(
      y, [](int64_t, int64_t col) { return col % 2 == 0 ? 1 : -1; }, 0));
}

}  // namespace
}  // namespace shardlab::kernels
