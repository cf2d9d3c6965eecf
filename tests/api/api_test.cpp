// What a program gets through include/shardlab/ alone.
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "shardlab/plan.h"
#include "tests/scenario/support.h"

namespace shardlab {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;
using Settings = std::vector<std::string>;

/// A job that leaves the recipe's keys unset.
class ApiResume : public ::testing::Test {
 protected:
  [[nodiscard]] Settings settings(Settings more = {}) const {
    more.insert(more.end(), {"model={arch: llama, layers: 2, hidden: 24, ffn: 44, heads: 4, vocab: 67}",
                             "cluster.cards=2", "checkpoint.dir=" + folder.path().string()});
    return more;
  }

  test::ScratchFolder folder;
  const Settings recipe = {"train.seq=12",  "train.global_batch=4", "train.steps=6",
                           "train.lr=0.02", "train.seed=5",         "checkpoint.every=2"};
  const RunOptions resuming = {.resume = true};
};

TEST_F(ApiResume, TakesUnsetKeysFromTheCheckpoint) {
  const RunResult whole = Job::load("", settings(recipe)).run();
  fs::remove_all(folder.path() / "step-00000006");
  const Job bare = Job::load("", settings());
  EXPECT_THAT(bare.for_run(true).restored_settings(), ::testing::IsSupersetOf(recipe));
  const RunResult rest = bare.run(resuming);
  EXPECT_THAT(rest.steps, SizeIs(2));
  EXPECT_EQ(rest.weights_digest, whole.weights_digest);
}

TEST_F(ApiResume, DoesSoForAPlanThatASearchFound) {
  const auto winner = [&](const Settings& more) {
    return search_plans({}, settings(more), {.plans = 1, .trade_off = false}).plans.at(0).job;
  };
  const RunResult whole = winner(recipe).run();
  fs::remove_all(folder.path() / "step-00000006");
  EXPECT_EQ(winner({"train.seq=12", "train.global_batch=4"}).run(resuming).weights_digest, whole.weights_digest);
}

TEST_F(ApiResume, NeedsADirectory) {
  EXPECT_THAT([&] { static_cast<void>(Job::load("tiny-llama").run(resuming)); },
              ThrowsMessage<InputError>(HasSubstr("checkpoint.dir")));
}

std::string example_script() { return test::in_source("examples/pretrain_llama2_13b.sh").string(); }

TEST(ApiImport, GivesAScenarioWithTheSameEstimate) {
  const test::ScratchFolder folder;
  const Job original = Job::load(example_script());
  const JobFile imported = import_job({example_script()}, {}, ScenarioSyntax::json);
  EXPECT_TRUE(nlohmann::json::accept(imported.text));
  EXPECT_EQ(imported.notes, original.notes());
  std::ofstream(folder.path() / "job.json") << imported.text;
  EXPECT_EQ(Job::load((folder.path() / "job.json").string()).estimate().step_s, original.estimate().step_s);
}

TEST(ApiImport, EmitsAnEditOfTheUsersScript) {
  const JobFile emitted =
      emit_job({example_script()}, {"cluster.card=ascend-910b3", "plan.micro_batch=4"}, "mindspeed");
  EXPECT_EQ(emitted.original_file, example_script());
  EXPECT_THAT(emitted.difference, HasSubstr("--micro-batch-size 4"));
  EXPECT_THROW(emit_job({example_script()}, {}, "keras"), InputError);
}

TEST(ApiPlan, GivesEachCardItsOwnFramework) {
  std::size_t started = 0;
  const PlanResult result = plan_job({.overrides = {"model.from=gpt2", "plan.framework=megatron"},
                                      .compare = {"a100-80g", "ascend-910b3"},
                                      .sweep = {2},
                                      .on_start = [&](const std::vector<Job>& jobs) { started = jobs.size(); }});
  EXPECT_EQ(started, 2);
  ASSERT_THAT(result.searches, SizeIs(2));
  ASSERT_THAT(result.searches[0].plans, SizeIs(1));
  EXPECT_EQ(result.searches[0].plans[0].estimate.framework, "megatron");
  EXPECT_EQ(result.searches[1].plans.at(0).estimate.framework, "mindspeed");
}

TEST(ApiPlan, RefusesToEmitTheWinnersOfSeveralSearches) {
  const PlanRequest request{.sources = {"tiny-llama"}, .sweep = {2, 4}, .emit = "megatron"};
  EXPECT_THAT([&] { plan_job(request); }, ThrowsMessage<InputError>(HasSubstr("writes one plan")));
}

}  // namespace
}  // namespace shardlab
