#include <gtest/gtest.h>

#include "tests/support/runs.h"
#include "training/predict/time/card_clock.h"

namespace shardlab::testing {
namespace {

TEST(SideStreams, AStreamRunsItsTasksInOrder) {
  SideStreams streams;
  streams.launch(0, 1, {2}, {});
  EXPECT_DOUBLE_EQ(streams.finish(streams.launch(0, 2, {3}, {})), 6);
  EXPECT_TRUE(streams.idle());
}

TEST(SideStreams, TasksShareALinkWhileTheyOverlapAndIgnoreOtherLinks) {
  SideStreams streams;
  const auto first = streams.launch(0, 0, {4, {4, 0, 0}}, {});
  const auto second = streams.launch(1, 2, {4, {4, 0, 0}}, {});
  const auto elsewhere = streams.launch(2, 0, {5, {0, 5, 0}}, {});
  EXPECT_DOUBLE_EQ(streams.finish(elsewhere), 5);
  EXPECT_DOUBLE_EQ(streams.finish(first), 2 + 2 * 2);
  EXPECT_DOUBLE_EQ(streams.finish(second), 6 + 2);
}

TEST(SideStreams, OnAMeshOnlyTasksWithANeighbourInCommonShareALink) {
  SideStreams streams;
  const auto first = streams.launch(0, 0, {4, {4, 0, 0}}, {}, 0b001);
  const auto second = streams.launch(1, 0, {4, {4, 0, 0}}, {}, 0b011);
  const auto apart = streams.launch(2, 0, {4, {4, 0, 0}}, {}, 0b100);
  EXPECT_DOUBLE_EQ(streams.finish(apart), 4);
  EXPECT_DOUBLE_EQ(streams.finish(first), 8);
  EXPECT_DOUBLE_EQ(streams.finish(second), 8);
}

// The weight gather, the tensor group and the experts each have an HCCS link of their own here.
TEST(Timeline, AFasterNetworkDoesNotSlowGroupsThatNeverTouchIt) {
  const Settings job = {"model=mixtral-8x7b",
                        "model.layers=4",
                        "cluster.card=ascend-910b1",
                        "cluster.cards=16",
                        "train.seq=8192",
                        "train.global_batch=16",
                        "plan={framework: generic, tp: 2, ep: 2, micro_batch: 2, zero: 3, recompute: full}"};
  double slower_s = INFINITY;
  for (const int rate : {400, 450, 500, 1000}) {
    const double step_s =
        estimate(llama_7b_job(job + Settings{fmt::format("cluster.network_per_node={} Gb/s", rate)})).step_s;
    EXPECT_LT(step_s, slower_s) << rate;
    slower_s = step_s;
  }
}

TEST(SideStreams, ATaskWaitsForTheOneThatItReadsFrom) {
  SideStreams streams;
  const auto first = streams.launch(0, 0, {4}, {});
  EXPECT_DOUBLE_EQ(streams.finish(streams.launch(1, 1, {1}, {first})), 5);
}

TEST(Timeline, WithNoOverlapTheWholeAllReduceIsExposed) {
  const Scenario scenario = llama_7b_job({"plan.overlap_dp=false"});
  const Estimate result = estimate(scenario);
  // On a mesh each link carries an eighth of the buffer twice, and a card adds up seven eighths of it.
  const double bytes = 4.0 * static_cast<double>(result.parameters);
  const CardSpec& card = scenario.cluster.card;
  const double expected_s =
      2 * bytes / 8 / card.card_links[0].bytes_per_s + bytes * 7 / 8 / card.collectives.reduce_bytes_per_s;
  EXPECT_NEAR(result.time.exposed_comm_s / expected_s, 1, 0.02);
  EXPECT_DOUBLE_EQ(total_seconds(result.time), result.step_s);
}

TEST(Timeline, OverlapHidesCommunicationAndChangesNoWork) {
  for (const char* zero : {"plan.zero=0", "plan.zero=1", "plan.zero=2", "plan.zero=3"}) {
    const Estimate plain = estimate(llama_7b_job({zero, "plan.overlap_dp=false"}));
    const Estimate overlapped = estimate(llama_7b_job({zero}));
    EXPECT_LT(overlapped.time.exposed_comm_s, plain.time.exposed_comm_s / 3) << zero;
    EXPECT_NEAR(overlapped.time.compute_s, plain.time.compute_s, 1e-9);
    EXPECT_EQ(overlapped.sent, plain.sent);
  }
}

TEST(Timeline, PrefetchHidesTheGathersOfZeroThree) {
  EXPECT_LT(estimate(llama_7b_job({"plan.zero=3"})).time.exposed_comm_s,
            estimate(llama_7b_job({"plan.zero=3", "plan.prefetch=0"})).time.exposed_comm_s / 3);
}

TEST(Timeline, FullRecomputeCostsAboutOneForwardPassInThree) {
  const StepParts time = estimate(llama_7b_job({"plan.recompute=full"})).time;
  EXPECT_NEAR(time.recompute_s / time.compute_s, 1.0 / 3, 0.04);
  EXPECT_EQ(estimate(llama_7b_job()).time.recompute_s, 0);
}

TEST(Timeline, TheHostStarvesACardOfTinyKernels) {
  const Estimate result = estimate(tiny_job());
  EXPECT_GT(result.time.host_s, result.time.compute_s);
}

TEST(Traffic, OnlyAClusterOfSeveralNodesUsesTheNetwork) {
  EXPECT_EQ(estimate(llama_7b_job()).sent.network, 0);
  // Each card all-reduces its eighth of the gradients with one peer.
  const Estimate two_nodes = estimate(llama_7b_job({"cluster.cards=16"}));
  EXPECT_NEAR(static_cast<double>(two_nodes.sent.network) / (4.0 * static_cast<double>(two_nodes.parameters) / 8), 1,
              1e-6);
}

}  // namespace
}  // namespace shardlab::testing
