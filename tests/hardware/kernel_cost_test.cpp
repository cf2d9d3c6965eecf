#include "hardware/kernel_cost.h"

#include <gtest/gtest.h>

namespace shardlab {
namespace {

constexpr double kLaunch = 2e-6;

CardSpec round_card() {
  return {.compute = {.matrix_16bit_flops = 400e12,
                      .matrix_fp32_flops = 100e12,
                      .vector_flops = 10e12,
                      .gemm_efficiency = 0.5,
                      .attention_efficiency = 0.25,
                      .hbm_bytes_per_s = 2e12,
                      .hbm_efficiency = 0.5,
                      .launch_s = kLaunch}};
}

TEST(KernelCost, GemmIsBoundByThePeakOfItsTypeOrByMemory) {
  GemmWork work{.m = 1000, .n = 1000, .k = 1000, .batch = 100};
  EXPECT_DOUBLE_EQ(kernel_seconds(round_card(), work), kLaunch + 2e11 / 200e12);
  work.dtype = DType::fp32;
  EXPECT_DOUBLE_EQ(kernel_seconds(round_card(), work), kLaunch + 2e11 / 50e12);
  work.hbm_bytes = 10'000'000'000;
  EXPECT_DOUBLE_EQ(kernel_seconds(round_card(), work), kLaunch + 1e10 / 1e12);
}

TEST(KernelCost, AttentionCountsVisibleScoresAndBackwardIsTwoAndAHalfForwards) {
  AttentionWork work{.heads = 10, .queries = 1000, .keys = 1000, .head_dim = 100, .visible_share = 0.5};
  EXPECT_DOUBLE_EQ(kernel_seconds(round_card(), work), kLaunch + 2e9 / 100e12);
  work.backward = true;
  EXPECT_DOUBLE_EQ(kernel_seconds(round_card(), work), kLaunch + 5e9 / 100e12);
}

TEST(KernelCost, VectorWorkIsBoundByMemoryOrByTheVectorUnits) {
  EXPECT_DOUBLE_EQ(kernel_seconds(round_card(), VectorWork{1'000'000, 1, 4'000'000}), kLaunch + 4e6 / 1e12);
  EXPECT_DOUBLE_EQ(kernel_seconds(round_card(), VectorWork{1'000'000, 100, 4'000'000}), kLaunch + 1e8 / 10e12);
}

TEST(HostCost, TheCardsOfANodeShareItsMemory) {
  Cluster cluster{.cards = 64, .cards_per_node = 8};
  cluster.card.host.memory_bytes_per_s = 200e9;
  EXPECT_DOUBLE_EQ(host_seconds(cluster, 50'000'000'000), 2);
  cluster.cards = 2;
  EXPECT_DOUBLE_EQ(host_seconds(cluster, 50'000'000'000), 0.5);
}

}  // namespace
}  // namespace shardlab
