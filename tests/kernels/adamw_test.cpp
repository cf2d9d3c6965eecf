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

// The expected values are those of torch.optim.AdamW 2.16 on bf16 tensors, with fused=True and with foreach=True.
TEST(AdamWInBf16, RoundsAsPyTorchDoes) {
  using Row = std::array<float, 8>;
  const auto train = [](bool is_fused) {
    Tensor state(DType::bf16, 4, 8, "state");
    fill_zero(state);
    for (int i = 0; i < 8; ++i) state.set(0, i, (i - 3.5) / 16 * (1 + i / 8.0));
    AdamWStep step{0.01, 0.9, 0.999, 1e-8, 0.1, 1, 0.3, is_fused};
    for (; step.count <= 40; ++step.count) {
      for (int i = 0; i < 8; ++i) state.set(3, i, static_cast<double>((step.count * 37 + i * 11) % 64 - 24) / 64);
      update(step, state->row_range(3, 1), state);
    }
    std::array<Row, 3> rows{};
    for (int row = 0; row < 3; ++row) convert(state->row_range(row, 1), matrix_of(rows[row].data(), 1, 8));
    return rows;
  };
  const Row means = {0.03662109375,  0.0380859375,  0.034912109375, 0.03125,
                     0.037841796875, 0.04931640625, 0.0185546875,   0.027099609375};
  const auto fused = train(true);
  EXPECT_EQ(fused[0], (Row{-0.375, -0.33203125, -0.267578125, -0.1728515625, -0.0791015625, 0.031494140625, 0.1015625,
                           0.21484375}));
  EXPECT_EQ(fused[1], means);
  EXPECT_EQ(fused[2], (Row{0.0003490447998046875, 0.00034332275390625, 0.000339508056640625, 0.0003414154052734375,
                           0.0003414154052734375, 0.0003490447998046875, 0.00032806396484375, 0.0003452301025390625}));
  const auto unfused = train(false);
  EXPECT_EQ(unfused[0], (Row{-0.390625, -0.34375, -0.2734375, -0.1767578125, -0.07861328125, 0.03466796875,
                             0.11083984375, 0.2265625}));
  EXPECT_EQ(unfused[1], means);
  EXPECT_EQ(unfused[2], (Row{0.0003528594970703125, 0.0003490447998046875, 0.0003490447998046875, 0.0003490447998046875,
                             0.000347137451171875, 0.0003490447998046875, 0.000335693359375, 0.0003528594970703125}));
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
