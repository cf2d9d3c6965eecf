#include "kernels/routing.h"

#include <gmock/gmock.h>

#include <vector>

namespace shardlab::kernels {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatEq;

struct Routed {
  std::vector<float> shares;
  std::vector<std::int32_t> experts;
  std::vector<std::int32_t> slots;
  std::vector<std::int32_t> counts;
};

Routed routed(const std::vector<float>& logits, int64_t experts, int64_t top_k, const RouteRules& rules) {
  const int64_t tokens = std::ssize(logits) / experts;
  Routed result{std::vector<float>(tokens * top_k), std::vector<std::int32_t>(tokens * top_k),
                std::vector<std::int32_t>(tokens * top_k), std::vector<std::int32_t>(experts)};
  route(matrix_of(logits.data(), tokens, experts), rules,
        {matrix_of(result.shares.data(), tokens, top_k), result.experts, result.slots, result.counts});
  return result;
}

TEST(Routing, RanksGroupsByTheirBestOrByTheirBestTwo) {
  const std::vector<float> logits = {3, -3, 1, 1.5};
  EXPECT_THAT(routed(logits, 4, 2, {.sigmoid = true, .groups = 2}).experts, ElementsAre(0, 1));
  EXPECT_THAT(routed(logits, 4, 2, {.sigmoid = true, .groups = 2, .group_rank_by = 2}).experts, ElementsAre(3, 2));
}

TEST(Routing, LetsTheSelectionBiasSwayTheChoiceAndNotTheShare) {
  const std::vector<float> bias = {0, 1};
  const Routed result = routed(
      {2, 0}, 2, 1, {.normalize = false, .sigmoid = true, .scale = 3, .selection_bias = matrix_of(bias.data(), 1, 2)});
  EXPECT_THAT(result.experts, ElementsAre(1));
  EXPECT_THAT(result.shares, ElementsAre(FloatEq(1.5)));
}

TEST(Routing, DropsPastTheCapacityByShareOrByPosition) {
  const std::vector<float> logits = {1, 0, 3, 0, 2, 0, 0, 1};
  const Routed by_share = routed(logits, 2, 1, {.normalize = false, .capacity = 2});
  EXPECT_THAT(by_share.slots, ElementsAre(-1, 0, 1, 2));
  EXPECT_THAT(by_share.counts, ElementsAre(2, 1));
  EXPECT_THAT(routed(logits, 2, 1, {.normalize = false, .capacity = 2, .keeps_best = false}).slots,
              ElementsAre(0, 1, -1, 2));
  const Routed padded = routed(logits, 2, 1, {.normalize = false, .capacity = 4, .pads = true});
  EXPECT_THAT(padded.slots, ElementsAre(0, 1, 2, 4));
  EXPECT_THAT(padded.counts, ElementsAre(4, 4));
}

}  // namespace
}  // namespace shardlab::kernels
