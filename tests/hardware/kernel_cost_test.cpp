#include "hardware/kernel_cost.h"

#include <gtest/gtest.h>

#include "hardware/tile_model.h"

namespace shardlab {
namespace {

constexpr double kLaunch = 2e-6;
constexpr double kInstant = 1e30;
constexpr Tile kTile{128, 256, 64};

/// Twenty cubes of 10 TFLOPS, and copies that take no time until a test slows one down.
CardSpec round_card() {
  return {.compute = {.matrix_16bit_flops = 400e12,
                      .matrix_fp32_flops = 100e12,
                      .vector_flops = 10e12,
                      .gemm_efficiency = 0.5,
                      .attention_efficiency = 0.25,
                      .hbm_bytes_per_s = kInstant,
                      .launch_s = kLaunch,
                      .cores = {.l2_bytes_per_s = kInstant,
                                .l1_bytes_per_s = kInstant,
                                .copy_latency_s = 0,
                                .handoff_s = 0,
                                .softmax_ops = 0}}};
}

double busy(const KernelCost& cost, Unit unit) { return cost.busy_s.at(static_cast<std::size_t>(unit)); }
double gemm_s(const CardSpec& card, const GemmWork& work) {
  return tiled_cost(card, work, kTile, {}).seconds - kLaunch;
}

constexpr double kTileS = 2.0 * 128 * 256 * 1024 / 10e12;

TEST(GemmCost, OneRowTooManyCostsAWholeWave) {
  EXPECT_NEAR(gemm_s(round_card(), {512, 1280, 1024}), kTileS, 1e-12);
  EXPECT_NEAR(gemm_s(round_card(), {513, 1280, 1024}), 2 * kTileS, 1e-12);
  EXPECT_NEAR(gemm_s(round_card(), {128, 256, 1024, 60}), 3 * kTileS, 1e-12);
  EXPECT_NEAR(gemm_s(round_card(), {512, 1280, 1024, 1, DType::fp32}), 4 * kTileS, 1e-12);
}

TEST(GemmCost, CopiesOverlapOnlyWhenDoubleBuffered) {
  CardSpec card = round_card();
  card.compute.cores.l2_bytes_per_s = 100e9;
  const GemmWork work{512, 1280, 1024};
  const double in_s = (128 + 256) * 1024 * 2 / 100e9;
  const double out_s = 128 * 256 * 2 / 100e9;
  const KernelCost both = tiled_cost(card, work, kTile, {});
  const KernelCost one = tiled_cost(card, work, kTile, {.double_buffer = false});
  EXPECT_EQ(both.limit(), Unit::copy_in);
  EXPECT_NEAR(both.seconds, kLaunch + in_s + kTileS / 16 + out_s, 1e-12);
  EXPECT_NEAR(one.seconds, kLaunch + in_s + kTileS + out_s, 1e-12);
  EXPECT_EQ(both.buffer_bytes, (BufferBytes{96 << 10, 32 << 10, 64 << 10, 128 << 10, 0}));
  EXPECT_EQ(one.buffer_bytes[0], 48 << 10);
}

TEST(GemmCost, OnlyTheDimensionAlongTheRowsCanMisalignThem) {
  const auto in_s = [](int64_t k, GemmLayout layout) {
    return busy(tiled_cost(round_card(), {.m = 512, .n = 512, .k = k, .layout = layout}, kTile, {}), Unit::copy_in);
  };
  EXPECT_DOUBLE_EQ(in_s(1023, GemmLayout::forward), 4 * in_s(1024, GemmLayout::forward));
  EXPECT_DOUBLE_EQ(in_s(1023, GemmLayout::weight_gradient), in_s(1024, GemmLayout::weight_gradient));
}

TEST(GemmCost, OperandsAreReadOnceUnlessTheyOverflowL2) {
  CardSpec card = round_card();
  const GemmWork work{4096, 4096, 4096};
  constexpr double kMatrix = 2.0 * 4096 * 4096;
  EXPECT_DOUBLE_EQ(tiled_cost(card, work, kTile, {}).hbm_bytes, 3 * kMatrix);
  card.compute.cores.l2_bytes = 16 << 20;  // strips for a block of 1024 by 1024, so each operand is read four times
  EXPECT_DOUBLE_EQ(tiled_cost(card, work, kTile, {}).hbm_bytes, 9 * kMatrix);
}

TEST(GemmCost, FewLongSumsAreSplitOverTheCores) {
  EXPECT_GT(best_cost(round_card(), GemmWork{64, 64, 65536}, {}).tile.k_splits, 1);
  EXPECT_EQ(best_cost(round_card(), GemmWork{4096, 4096, 65536}, {}).tile.k_splits, 1);
}

TEST(KernelCost, TheSustainedClockSlowsTheCubeAndNotHbm) {
  CardSpec card = round_card();
  card.compute.sustained_clock = 0.5;
  const GemmWork gemm{512, 1280, 1024};
  EXPECT_NEAR(kernel_seconds(card, gemm), kLaunch + 2 * kTileS, 1e-12);
  card.compute.hbm_bytes_per_s = 1e12;
  EXPECT_NEAR(kernel_seconds(card, VectorWork{1'000'000, 0, 4'000'000}), kLaunch + 4e6 / 1e12, 1e-12);
}

TEST(KernelCost, TheChosenTileFitsEvenTheSmallestBuffers) {
  CardSpec card = round_card();
  CoreSpec& cores = card.compute.cores;
  cores.l1_bytes = cores.l0_input_bytes = cores.l0_output_bytes = cores.vector_buffer_bytes = 16 << 10;
  for (const int64_t size : {1, 17, 1000, 100'000}) {
    for (const KernelCost& cost : {best_cost(card, GemmWork{size, size, size, 1, DType::fp32}, {}),
                                   best_cost(card, AttentionWork{2, size, size, 64}, {}),
                                   best_cost(card, VectorWork{size, 1, 1000 * size}, {})}) {
      EXPECT_TRUE(cost.fits(cores)) << size;
      EXPECT_GT(cost.seconds, kLaunch) << size;
    }
  }
  EXPECT_DOUBLE_EQ(kernel_seconds(card, GemmWork{0, 8, 8}), kLaunch);
}

TEST(AttentionCost, CountsBlocksOnTheDiagonalWholeAndPadsTheHead) {
  const auto cube_s = [](const AttentionWork& work) {
    return busy(tiled_cost(round_card(), work, {128, 128}, {}), Unit::cube);
  };
  const double block_s = 4.0 * 128 * 128 * 96 / 5e12;
  // Twenty heads on twenty cores, of 4 by 4 blocks each, 10 of which touch the causal triangle.
  EXPECT_NEAR(cube_s({20, 512, 512, 96}), 16 * block_s, 1e-12);
  EXPECT_NEAR(cube_s({20, 512, 512, 80}), 16 * block_s, 1e-12);
  EXPECT_NEAR(cube_s({20, 512, 512, 96, 0.5}), 10 * block_s, 1e-12);
  EXPECT_NEAR(cube_s({20, 512, 512, 96, 0.5, true}), 25 * block_s, 1e-12);
  // One head leaves sixteen cores idle.
  EXPECT_NEAR(cube_s({1, 512, 512, 96}), 4 * block_s, 1e-12);
}

TEST(AttentionCost, LongSequencesAndWideHeadsComeNearerThePeak) {
  CardSpec card = round_card();
  card.compute.cores = {};
  const auto rate = [&](int64_t seq, int64_t head_dim) {
    const KernelCost cost = best_cost(card, AttentionWork{32, seq, seq, head_dim, 0.5}, {});
    return cost.flops / cost.seconds;
  };
  for (int64_t seq = 512; seq < 131072; seq *= 2) EXPECT_LT(rate(seq, 128), rate(2 * seq, 128)) << seq;
  EXPECT_LT(rate(4096, 64), rate(4096, 128));
}

TEST(VectorCost, IsBoundByMemoryOrByTheVectorUnits) {
  CardSpec card = round_card();
  card.compute.hbm_bytes_per_s = 1e12;
  constexpr int64_t kElements = int64_t{40} * 4096 * 10;  // ten waves
  const auto cost = [&](double flops, bool double_buffer) {
    return tiled_cost(card, VectorWork{kElements, flops, 4 * kElements}, {4096}, {.double_buffer = double_buffer});
  };
  const double hbm_s = 4 * kElements / 1e12;
  const double flop_s = kElements / 10e12;
  EXPECT_EQ(cost(1, true).limit(), Unit::hbm);
  EXPECT_NEAR(cost(1, true).seconds, kLaunch + hbm_s + flop_s / 10, 1e-12);
  EXPECT_EQ(cost(100, true).limit(), Unit::vector);
  EXPECT_NEAR(cost(100, true).seconds, kLaunch + 100 * flop_s + hbm_s / 10, 1e-12);
  EXPECT_NEAR(cost(100, false).seconds, kLaunch + 100 * flop_s + hbm_s, 1e-12);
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
