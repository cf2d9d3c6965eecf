#include "kernels/convolution.h"

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(Convolution);

double convolved_at(const Table& x, const Table& weight, int64_t token, int64_t channel) {
  double sum = 0;
  for (int64_t tap = 0; tap < weight.cols; ++tap) {
    const int64_t source = token + tap - (weight.cols - 1);
    if (source >= 0) sum += weight(channel, tap) * x(source, channel);
  }
  return sum / (1 + std::exp(-sum));
}

TEST_P(Convolution, MatchesItsFormulaAndFiniteDifferences) {
  const std::vector<std::array<int64_t, 3>> sizes = {{0, 3, 4}, {1, 1, 1}, {2, 17, 4}, {9, 150, 4}, {20, 5, 3}};
  for (const auto& size : sizes) {
    const int64_t tokens = size[0];
    const int64_t channels = size[1];
    const Tensor x(dtype, tokens, channels, "x", 2);
    const Tensor weight(dtype, channels, size[2], "weight");
    const Tensor dy(dtype, tokens, channels, "dy");
    Table wide_x(x);
    Table wide_weight(weight);
    const Table wide_dy(dy);
    const auto loss_of = [&](int64_t channel) {
      return sum_over(tokens, [&](int64_t token) {
        return wide_dy(token, channel) * convolved_at(wide_x, wide_weight, token, channel);
      });
    };

    Tensor y(dtype, tokens, channels);
    convolve(x, weight, y);
    EXPECT_TRUE(matches(
        y, [&](int64_t r, int64_t c) { return convolved_at(wide_x, wide_weight, r, c); }, 16 * kRounding));

    Tensor dx(dtype, tokens, channels);
    convolve_backward(dy, x, weight, dx);
    const auto by_x = [&](int64_t r, int64_t c) { return slope_by(wide_x.at(r, c), [&] { return loss_of(c); }); };
    EXPECT_TRUE(matches(dx, by_x, 16 * kRounding));

    const Tensor before(dtype, channels, size[2], "before");
    Tensor dweight(before);
    accumulate_convolution_gradient(dy, x, weight, dweight);
    const auto by_weight = [&](int64_t r, int64_t c) {
      return before(r, c) + slope_by(wide_weight.at(r, c), [&] { return loss_of(r); });
    };
    EXPECT_TRUE(matches(dweight, by_weight, 48 * kRounding));
  }
}

TEST(ConvolutionArguments, MustAgree) {
  Tensor x(DType::fp32, 5, 3);
  const Tensor weight(DType::fp32, 3, 4);
  EXPECT_THROW(convolve(x, Tensor(DType::fp32, 4, 3), x), std::logic_error);
  EXPECT_THROW(convolve(x, Tensor(DType::fp32, 3, 0), x), std::logic_error);
  EXPECT_THROW(convolve_backward(weight, x, weight, x), std::logic_error);
  EXPECT_THROW(accumulate_convolution_gradient(x, x, weight, x), std::logic_error);
}

}  // namespace
}  // namespace shardlab::kernels
