#include "kernels/adamw.h"

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(AdamW);

constexpr int64_t kSize = 77;
constexpr AdamWStep kStep = {
    .lr = 0.01, .beta1 = 0.9, .beta2 = 0.95, .eps = 1e-3, .weight_decay = 0.1, .count = 1, .gradient_factor = 0.3};

/// Its rows are the master weights, the mean and the variance.
Tensor fresh_state() {
  Tensor state(DType::fp32, 3, kSize, "master");
  fill_zero(state->row_range(1, 2));
  return state;
}

void update(const AdamWStep& step, ConstMatrix gradient, Matrix state) {
  adamw(step, gradient, state.row_range(0, 1), state.row_range(1, 1), state.row_range(2, 1));
}

TEST_P(AdamW, EachStepMatchesTheFormula) {
  Tensor state = fresh_state();
  for (AdamWStep step = kStep; step.count <= 5; ++step.count) {
    const Tensor gradient(dtype, 1, kSize, std::to_string(step.count));
    const Tensor before(state);
    const auto expected = [&](int64_t row, int64_t col) {
      const double slope = gradient(0, col) * step.gradient_factor;
      const double mean = step.beta1 * before(1, col) + (1 - step.beta1) * slope;
      const double variance = step.beta2 * before(2, col) + (1 - step.beta2) * slope * slope;
      const double deviation = std::sqrt(variance / (1 - std::pow(step.beta2, step.count)));
      const double weight = before(0, col) * (1 - step.lr * step.weight_decay) -
                            step.lr * mean / (1 - std::pow(step.beta1, step.count)) / (deviation + step.eps);
      return std::array{weight, mean, variance}[row];
    };
    update(step, gradient, state);
    // What a step adds to any of the three is under 0.04, and is good to 8 roundings.
    EXPECT_TRUE(matches(state, expected, 0.04 * 8 * kRounding));
  }
}

TEST_P(AdamW, BitsDoNotDependOnWhereShardsAreCut) {
  const Tensor gradient(dtype, 1, kSize, "gradient");
  Tensor whole = fresh_state();
  Tensor sharded = fresh_state();
  update(kStep, gradient, whole);
  for (int64_t first = 0; first < kSize; first += 7) {
    update(kStep, gradient->col_range(first, 7), sharded->col_range(first, 7));
  }
  EXPECT_TRUE(same_bits(whole, sharded));
}

TEST_P(AdamW, SumOfSquaresIsFiniteExactlyWhenEveryElementIs) {
  Tensor x(dtype, 3, kSize, "x");
  const auto expected = [&] {
    return sum_over(3 * kSize, [&](int64_t index) { return std::pow(x(index / kSize, index % kSize), 2); });
  };
  EXPECT_NEAR(sum_of_squares(x), expected(), 1e-14 * expected());
  x.set(2, kSize - 1, dtype == DType::fp16 ? 65504 : 3e38);
  EXPECT_NEAR(sum_of_squares(x), expected(), 1e-14 * expected());
  x.set(1, 9, -kInf);
  EXPECT_EQ(sum_of_squares(x), kInf);
  x.set(1, 9, kNan);
  EXPECT_TRUE(std::isnan(sum_of_squares(x)));
  EXPECT_EQ(sum_of_squares(x->col_range(0, 0)), 0);
}

}  // namespace
}  // namespace shardlab::kernels
