#include <gmock/gmock.h>

#include <numeric>

#include "tests/support/jobs.h"
#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/run/compiled_job.h"

namespace shardlab::testing {
namespace {

double seconds_in(const Track& track, std::initializer_list<Activity> activities) {
  double sum = 0;
  for (const Slice& slice : track.slices)
    sum += std::ranges::count(activities, slice.activity) > 0 ? slice.end_s - slice.start_s : 0;
  return sum;
}

class Picture : public ::testing::TestWithParam<Settings> {
 protected:
  Scenario scenario = llama_7b_job(GetParam());
  Program program = compile(scenario);
  Estimate estimate = estimate_program(scenario, program, Links(program, scenario.cluster));
  StepPicture picture = picture_step(scenario);
};

TEST_P(Picture, PassesAndWaitsTileTheEstimatesStep) {
  EXPECT_NEAR(picture.step_s, estimate.step_s, 1e-9 * estimate.step_s);
  for (const StagePicture& stage : picture.stages) {
    double now_s = 0;
    for (const Slice& slice : stage.passes.slices) EXPECT_EQ(slice.start_s, std::exchange(now_s, slice.end_s));
    EXPECT_NEAR(now_s, estimate.step_s, 1e-9 * estimate.step_s);
    for (const Track& stream : stage.streams) {
      const auto overlap = [](const Slice& first, const Slice& next) { return next.start_s < first.end_s; };
      EXPECT_EQ(std::ranges::adjacent_find(stream.slices, overlap), stream.slices.end()) << stream.name;
    }
  }
}

TEST_P(Picture, TheCurvePeaksAtTheEstimatesBytes) {
  const Occupancy& peak = picture.stages[picture.fullest_stage].memory.peak();
  EXPECT_EQ(peak.allocated_bytes, estimate.memory.peak_allocated);
  EXPECT_EQ(peak.owned_bytes[static_cast<int>(Owner::activations)], estimate.memory.activations);
  EXPECT_EQ(std::accumulate(peak.owned_bytes.begin(), peak.owned_bytes.end(), int64_t{0}), peak.allocated_bytes);
  for (const Occupancy& bin : picture.stages[picture.fullest_stage].memory.bins)
    EXPECT_GE(bin.allocated_bytes, estimate.memory.weights);
  EXPECT_EQ(picture.holders.size(), 10);
}

TEST_P(Picture, MessagesArriveBeforeThePassThatUsesThem) {
  EXPECT_EQ(picture.deliveries.empty(), scenario.plan.pp == 1);
  for (const Delivery& delivery : picture.deliveries) {
    EXPECT_LE(delivery.crossing.end_s, delivery.used_s);
    const Slice& user =
        *std::ranges::find(picture.stages[delivery.to_stage].passes.slices, delivery.used_s, &Slice::start_s);
    EXPECT_EQ(user.name,
              fmt::format("{} {}", delivery.carries_gradients ? "backward" : "forward", delivery.micro_batch));
  }
}

INSTANTIATE_TEST_SUITE_P(Plans, Picture,
                         ::testing::Values(Settings{"plan.zero=3"}, Settings{"plan.zero=0"},
                                           Settings{"plan.zero=3", "plan.offload=optimizer,activations"},
                                           Settings{"plan.tp=2", "plan.pp=4", "plan.vpp=2"},
                                           Settings{"plan.pp=4", "plan.zero=1", "plan.schedule=zero-bubble"},
                                           Settings{"plan.tp=2", "plan.pp=4", "train.global_batch=4096"}));

TEST(PictureDetail, OpsAddUpToTheEstimatesParts) {
  const StepPicture picture =
      picture_step(llama_7b_job({"plan.zero=3", "plan.recompute=full", "train.global_batch=16"}));
  ASSERT_EQ(picture.detail, Detail::every_pass);
  const StagePicture& stage = picture.stages[0];
  const Track& compute = stage.streams[0];
  EXPECT_NEAR(seconds_in(compute, {Activity::forward, Activity::backward, Activity::weight_gradient}),
              stage.parts.compute_s, 1e-9);
  EXPECT_NEAR(seconds_in(compute, {Activity::recompute}), stage.parts.recompute_s, 1e-9);
  EXPECT_NEAR(seconds_in(compute, {Activity::exposed_comm}), stage.parts.exposed_comm_s, 1e-9);
}

TEST(PictureLinks, EightCardsShareTheirBytesOverSevenMeshLinks) {
  const Scenario scenario = llama_7b_job({"plan.zero=3"});
  const Program program = compile(scenario);
  const auto sent = static_cast<double>(count_sent_bytes(program, Links(program, scenario.cluster)).card_link);
  const StepPicture picture = picture_step(scenario);
  EXPECT_EQ(std::ranges::count(picture.node.links, LinkRole::mesh, &LinkLoad::role), 8 * 7 / 2);
  for (const LinkLoad& link : picture.node.links) {
    EXPECT_NEAR(static_cast<double>(link.bytes), link.role == LinkRole::mesh ? sent / 7 : 0, 64) << link.name;
  }
  // The timeline's own count of how long they are busy agrees.
  double busy_s = 0;
  const auto& bins = picture.stages[0].link_load;
  for (const PerLinkClass<double>& bin : bins) busy_s += bin[0] * picture.step_s / static_cast<double>(bins.size());
  EXPECT_NEAR(busy_s, picture.node.links[0].busy_s(), 1e-4 * busy_s);
}

TEST(PictureLinks, PairsLeaveTheRestOfAMeshIdle) {
  const StepPicture picture = picture_step(llama_7b_job({"cluster.cards=2", "plan.tp=2"}));
  EXPECT_EQ(std::ranges::count_if(picture.node.links, &LinkLoad::bytes), 1);
}

TEST(PictureLinks, WithNoCardLinksPcieCarriesIt) {
  const StepPicture picture = picture_step(load_scenario("pcie-only"));
  for (const LinkLoad& link : picture.node.links)
    EXPECT_EQ(link.bytes > 0, link.role == LinkRole::pcie || link.role == LinkRole::pcie_uplink);
}

}  // namespace
}  // namespace shardlab::testing
