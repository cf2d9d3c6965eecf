#include "kernels/loss.h"

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(Loss);

TEST_P(Loss, ASplitAndPaddedVocabularyGivesTheWholeLossAndGradient) {
  constexpr int64_t kVocab = 61;
  constexpr int64_t kWidth = 37;
  const std::vector<std::int32_t> targets = {0, 36, 37, 60, 20};
  const std::vector<VocabSlice> slices = {{0, kWidth}, {kWidth, kVocab - kWidth}, {2 * kWidth, 0}};
  const Tensor logits(dtype, 5, 3 * kWidth, "logits", 6);
  const auto expected_lse = [&](int64_t row, int64_t) {
    return std::log(sum_over(kVocab, [&](int64_t col) { return std::exp(logits(row, col)); }));
  };

  Tensor stats(DType::fp32, 15, 2);
  for (int64_t part = 0; part < 3; ++part) {
    logit_stats(logits->col_range(part * kWidth, kWidth), targets, slices[part], stats->row_range(5 * part, 5));
  }
  EXPECT_EQ(stats(10, 0), -kInf);
  Tensor lse(DType::fp32, 5, 1);
  const double loss = sum_over(5, [&](int64_t row) { return expected_lse(row, 0) - logits(row, targets[row]); });
  EXPECT_NEAR(cross_entropy(stats, lse), loss, 5 * 12 * kRounding);
  EXPECT_TRUE(matches(lse, expected_lse, 12 * kRounding));

  Tensor dlogits(logits);
  for (const VocabSlice slice : slices) {
    const Matrix part = dlogits->col_range(slice.first, kWidth);
    cross_entropy_backward(part, targets, slice, lse, 0.25F, part);
  }
  const auto gradient = [&](int64_t row, int64_t col) {
    return col < kVocab ? (std::exp(logits(row, col) - expected_lse(row, 0)) - (col == targets[row] ? 1 : 0)) / 4 : 0;
  };
  EXPECT_TRUE(matches(dlogits, gradient, 4 * kRounding));
}

TEST_P(Loss, CountsALongTailThatAnFp32SumWouldDrop) {
  constexpr int64_t kVocab = 50257;
  Tensor logits(dtype, 1, kVocab);
  logits.fill([](int64_t, int64_t col) { return col == 0 ? 0 : -17; });
  Tensor stats(DType::fp32, 1, 2);
  Tensor lse(DType::fp32, 1, 1);
  logit_stats(logits, std::vector<std::int32_t>{0}, {0, kVocab}, stats);
  const double loss = std::log1p((kVocab - 1) * std::exp(-17));
  EXPECT_NEAR(cross_entropy(stats, lse), loss, 4 * kRounding * loss);
}

TEST_P(Loss, IsNotFiniteExactlyWhenALogitIsNanOrOverflowed) {
  for (const double logit : {kNan, kInf, -kInf, 60000.0}) {
    Tensor logits(dtype, 1, 21, "logits");
    logits.set(0, 19, logit);
    Tensor stats(DType::fp32, 1, 2);
    Tensor lse(DType::fp32, 1, 1);
    logit_stats(logits, std::vector<std::int32_t>{3}, {0, 21}, stats);
    EXPECT_EQ(std::isfinite(cross_entropy(stats, lse)), logit < kInf) << logit;
  }
}

}  // namespace
}  // namespace shardlab::kernels
