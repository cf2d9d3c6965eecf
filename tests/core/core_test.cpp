#include <gtest/gtest.h>

#include "core/random.h"
#include "core/shipped.h"
#include "core/units.h"

namespace shardlab {
namespace {

TEST(Units, FormatsWithTheFittingUnit) {
  EXPECT_EQ(format_bytes(512), "512 B");
  EXPECT_EQ(format_bytes(3 * kGiB / 2), "1.50 GiB");
  EXPECT_EQ(format_seconds(0.0123), "12.3 ms");
  EXPECT_EQ(format_count(6738415616), "6.74B");
}

TEST(Random, MatchesThePublishedFirstOutputOfSplitMix64) { EXPECT_EQ(mix_bits(0), 0xe220a8397b1dcdafULL); }

TEST(Random, NormalsHaveUnitVarianceAndStreamsAreIndependent) {
  const RandomStream first(7, "a");
  const RandomStream second(7, "b");
  constexpr int kDraws = 100000;
  double sum = 0;
  double squares = 0;
  double products = 0;
  for (int i = 0; i < kDraws; ++i) {
    sum += first.normal(i);
    squares += first.normal(i) * first.normal(i);
    products += first.normal(i) * second.normal(i);
  }
  EXPECT_NEAR(sum / kDraws, 0, 0.01);
  EXPECT_NEAR(squares / kDraws, 1, 0.02);
  EXPECT_NEAR(products / kDraws, 0, 0.01);
}

TEST(Shipped, FindsAFileInAnyLetterCase) {
  EXPECT_EQ(find_shipped("cards", "Ascend-910B3").value_or(ShippedFile{}).path, "cards/ascend-910b3.yaml");
  EXPECT_FALSE(find_shipped("models", "ascend-910b3"));
}

}  // namespace
}  // namespace shardlab
