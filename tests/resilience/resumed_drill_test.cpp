// What a checkpoint records of faults and recoveries. tests/campaign holds random jobs to the same.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "io/durable_file.h"
#include "tests/scenario/support.h"
#include "tests/support/runs.h"
#include "training/checkpoint/run_folder.h"

namespace shardlab::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class ResumedDrill : public ::testing::Test {
 protected:
  [[nodiscard]] Scenario job(const Settings& settings) const {
    return tiny_job(Settings{"cluster.cards=4", "model.layers=2", "train.global_batch=4", "train.steps=8",
                             "checkpoint.every=2", "checkpoint.dir=" + dir.string()} +
                    settings);
  }

  [[nodiscard]] RunResult unbroken(const Settings& settings) const { return run(without_directory(job(settings))); }

  static Scenario without_directory(Scenario scenario) {
    scenario.checkpoint.dir.clear();
    return scenario;
  }

  static RunResult resume(const Scenario& scenario, int stop_at = 0) {
    int last = 0;
    return run_supervised(scenario, *single_process(),
                          {.on_step = [&](const StepRecord& step) { last = step.step; },
                           .should_stop = [&] { return last == stop_at; },
                           .resume = true});
  }
  [[nodiscard]] RunResult resume(const Settings& settings, int stop_at = 0) const {
    return resume(job(settings), stop_at);
  }

  static Names messages(const RunResult& result, const std::string& kind) {
    Names found;
    for (const Event& event : result.events) {
      if (event.kind == kind) found.push_back(event.message);
    }
    return found;
  }

  void overwrite(const std::string& name, const std::string& bytes) { folder.write("ckpt/" + name, bytes); }

  test::ScratchFolder folder;
  std::filesystem::path dir = folder.path() / "ckpt";
  const Settings shrinks = {"faults={kind: card_loss, step: 3}", "recovery.on_card_loss=shrink", "plan.zero=2"};
};

TEST_F(ResumedDrill, KeepsThePlanThatARecoveryChose) {
  EXPECT_EQ(resume(shrinks, 5).status, RunStatus::stopped);
  const RunResult rest = resume(shrinks);
  EXPECT_THAT(messages(rest, "note"), ElementsAre("as recoveries left it, cluster.cards is 2"));
  EXPECT_EQ(rest.weights_digest, unbroken(shrinks).weights_digest);
  EXPECT_NE(rest.weights_digest, unbroken({"plan.zero=2"}).weights_digest);
}

TEST_F(ResumedDrill, TakesTheScenariosPlanIfThatOrThePolicyHasChanged) {
  for (const std::string change : {"plan.zero=3", "recovery.on_card_loss=restart"}) {
    std::filesystem::remove_all(dir);
    ASSERT_EQ(resume(shrinks, 5).replica_losses.back().size(), 2);
    const RunResult rest = resume(shrinks + Settings{change});
    EXPECT_THAT(messages(rest, "note"), ElementsAre(HasSubstr("what shrink changed is not kept")));
    EXPECT_EQ(rest.replica_losses.back().size(), 4) << change;
  }
}

TEST_F(ResumedDrill, StaysInBf16UnderAnotherPlan) {
  const Settings drill = {"precision.dtype=fp16", "precision.loss_scale=1e12", "recovery.on_nan=switch_to_bf16"};
  ASSERT_EQ(resume(drill, 5).status, RunStatus::stopped);
  const RunResult rest = resume(drill + Settings{"plan.tp=2"});
  EXPECT_THAT(messages(rest, "note"), ElementsAre(HasSubstr("precision.dtype is bf16")));
  EXPECT_THAT(messages(rest, "overflow"), IsEmpty());
}

TEST_F(ResumedDrill, RollsBackToCheckpointsOfBeforeTheResume) {
  const Settings drill = {"faults={kind: nan_gradient, step: 6, repeat: true}", "recovery.on_nan=[rollback, skip]"};
  ASSERT_EQ(resume(drill, 5).status, RunStatus::stopped);
  const RunResult rest = resume(drill);
  EXPECT_THAT(messages(rest, "rollback"), ElementsAre(HasSubstr("step 4"), HasSubstr("step 2"), HasSubstr("step 0")));
  EXPECT_EQ(rest.weights_digest, unbroken(drill).weights_digest);
}

TEST_F(ResumedDrill, PassesOverARollbackTargetThatIsDamaged) {
  const Settings drill = {"faults={kind: hang, step: 6}", "recovery.on_hang=restart"};
  ASSERT_EQ(resume(drill, 5).status, RunStatus::stopped);
  overwrite("step-00000004/card-00000.safetensors", "short");
  const RunResult rest = resume(drill);
  EXPECT_THAT(messages(rest, "note"), ElementsAre(HasSubstr("step-00000004 is damaged")));
  EXPECT_THAT(messages(rest, "restart"), ElementsAre(HasSubstr("step 2")));
  EXPECT_EQ(rest.weights_digest, unbroken({}).weights_digest);
}

TEST_F(ResumedDrill, NeverRollsBackToOtherFirstWeightsThanItBeganWith) {
  const auto from = [&](const std::string& model) {
    return parse_scenario("{faults: {kind: hang, step: 2}, recovery: {on_hang: restart}}",
                          {"model.from=" + test::in_source("tests/reference/" + model).string(), "cluster.cards=2",
                           "train.seq=8", "train.global_batch=2", "train.steps=3", "checkpoint.dir=" + dir.string()});
  };
  ASSERT_EQ(resume(from("mistral"), 1).status, RunStatus::stopped);
  const RunResult rest = resume(from("mistral/config.json"));
  EXPECT_THAT(messages(rest, "restart"), ElementsAre(HasSubstr("step 1")));
  EXPECT_EQ(rest.weights_digest, run(without_directory(from("mistral"))).weights_digest);
}

TEST_F(ResumedDrill, KeepsTheCheckpointThatARollbackNeedsBesideTheLast) {
  ASSERT_EQ(resume(Settings{"recovery.on_nan=rollback", "checkpoint.keep=1"}, 5).status, RunStatus::stopped);
  EXPECT_THAT(checkpoint::saved_steps(dir), ElementsAre(5, 4));
}

TEST_F(ResumedDrill, StillHasWhatLeakedAndTheCopyThatABitFlipChanged) {
  for (const std::string fault : {"memory_leak, step: 1, bytes: 10 GiB", "bit_flip, step: 2, card: 3, bit: 22"}) {
    std::filesystem::remove_all(dir);
    const Settings drill = {"faults={kind: " + fault + "}"};
    const RunResult whole = unbroken(drill);
    ASSERT_EQ(resume(drill, 3).status, RunStatus::stopped);
    const RunResult rest = resume(drill);
    EXPECT_EQ(std::tuple(rest.status, rest.steps.back().step, rest.weights_digest, rest.memory),
              std::tuple(whole.status, whole.steps.back().step, whole.weights_digest, whole.memory));
    EXPECT_NE(whole.weights_digest, unbroken({}).weights_digest) << fault;
  }
}

TEST_F(ResumedDrill, GetsPastEachFaultThatEndedTheRun) {
  // The first comes before any checkpoint.
  const Settings drill = {"faults=[{kind: hang, step: 1}, {kind: card_loss, step: 4}, {kind: nan_gradient, step: 7}]"};
  for (const RunStatus status : {RunStatus::hung, RunStatus::lost_card, RunStatus::diverged})
    EXPECT_EQ(resume(drill).status, status);
  EXPECT_EQ(resume(drill).weights_digest, unbroken({}).weights_digest);
  EXPECT_FALSE(std::filesystem::exists(dir / "last-failure.jsonl"));
}

TEST_F(ResumedDrill, MeetsTheFaultAgainIfItsRecordIsDamagedOrAnotherRuns) {
  const Settings drill = {"faults={kind: hang, step: 1}"};
  EXPECT_EQ(resume(drill).status, RunStatus::hung);
  overwrite("last-failure.jsonl", test::contents_of(dir / "last-failure.jsonl").replace(2, 1, "F"));
  const RunResult again = resume(drill);
  EXPECT_EQ(again.status, RunStatus::hung);
  EXPECT_THAT(messages(again, "note"), Contains(HasSubstr("does not match its checksum")));
  EXPECT_EQ(run(job(drill)).status, RunStatus::hung);
  EXPECT_EQ(resume(drill + Settings{"train.seed=1"}).status, RunStatus::hung);
}

TEST_F(ResumedDrill, FallsBackFromAFalseHistoryWhoseChecksumHolds) {
  const Settings drill = {"faults=[{kind: card_loss, step: 3}, {kind: memory_leak, step: 1, bytes: 1 MiB}]",
                          "recovery.on_card_loss=shrink"};
  const std::string digest = resume(drill).weights_digest;
  for (const auto& [place, lie] : std::map<std::string, std::string>{{"/faults/faults/0/card", "-1"},
                                                                     {"/policies/changed_job/0", R"("pray")"},
                                                                     {"/policies/escalations", "[]"},
                                                                     {"/job/recovered/cluster.cards", R"("few")"},
                                                                     {"/memory/leaked_bytes", "[[77, 1]]"},
                                                                     {"/memory/entries/0/faults", "[2]"},
                                                                     {"/memory/entries/0/steps", "2000000000"},
                                                                     {"/detectors", "[[[[[[[[[[]]]]]]]]]]"}}) {
    auto manifest = nlohmann::json::parse(test::contents_of(dir / "step-00000008/manifest.json"));
    manifest["history"][nlohmann::json::json_pointer(place)] = nlohmann::json::parse(lie);
    const std::string text = manifest.dump();
    overwrite("step-00000008/manifest.json", text);
    overwrite("step-00000008/manifest.crc32", fmt::format("{:08x}\n", checkpoint::checksum_of(text).crc32));
    const RunResult rest = resume(drill);
    EXPECT_THAT(messages(rest, "note"), Contains(HasSubstr("step-00000008 is damaged"))) << place;
    EXPECT_EQ(rest.weights_digest, digest);
  }
}

TEST_F(ResumedDrill, ReadsItsCheckpointAgainForThePlanThatAnswersAFailedSetUp) {
  const auto large = [&](const Settings& more) {
    return llama_7b_job(Settings{"train.seq=16", "train.steps=2", "checkpoint.dir=" + dir.string()} + more);
  };
  const std::string digest = resume(large({"plan.zero=3"}), 1).weights_digest;
  const RunResult rest = resume(large({"plan.zero=0", "recovery.on_oom=shard_more", "train.steps=1"}));
  EXPECT_THAT(messages(rest, "shard_more"), ::testing::Not(IsEmpty()));
  EXPECT_EQ(rest.weights_digest, digest);
}

}  // namespace
}  // namespace shardlab::testing
