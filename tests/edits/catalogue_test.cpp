#include "training/edits/catalogue.h"

#include <gmock/gmock.h>

#include <map>

#include "scenario/keys/keys.h"
#include "tests/support/jobs.h"

namespace shardlab::testing {
namespace {

using ::testing::ElementsAre;

std::map<std::string, std::string> values_of(const Scenario& job) {
  std::map<std::string, std::string> values;
  for (const Key& key : scenario_keys()) values[key.path] = key.field.show(job);
  return values;
}

/// What the policy reports each time, until it has nothing more to give.
Settings outcomes(Scenario job, Policy policy) {
  Settings reported;
  for (bool changed = true; changed;) {
    changed = false;
    for (const PlanEdit& edit : recovery_edits(job, policy)) {
      const std::optional<Scenario> next = try_edit(job, edit);
      if (!next) continue;
      job = *next;
      reported.push_back(edit.outcome);
      changed = true;
      break;
    }
  }
  return reported;
}

TEST(Catalogue, ARemedyMakesTheJobThatItsSettingsWouldLoad) {
  const std::string trainer_file = SHARDLAB_SOURCE_DIR "/examples/qwen2_72b_lora.yaml";
  for (const auto& [sources, own] : std::vector<std::pair<Settings, Settings>>{
           {{trainer_file}, {"cluster.cards=16", "plan.zero=2", "plan.micro_batch=4", "train.global_batch=128"}},
           {{},
            {"model=llama-2-7b", "plan.framework=generic", "cluster.cards=16", "plan.tp=2", "plan.pp=2",
             "plan.schedule=gpipe", "plan.flash=false", "plan.fuse=false", "plan.zero=1", "plan.shard_group=2",
             "plan.recompute=full", "plan.recompute_layers=4", "load.weights=card"}},
           {{},
            {"model=mixtral-8x7b", "plan.framework=generic", "cluster.cards=16", "plan.tp=2", "plan.pp=2", "plan.ep=2",
             "plan.zero=1", "plan.schedule=dualpipev", "plan.defer_weight_gradients=true",
             "plan.overlap_micro_batches=true", "plan.stage_layers=[9,9,9,5]"}}}) {
    const Scenario job = load_scenario(sources, own);
    int compared = 0;
    for (const RemedyKind kind : {RemedyKind::setting, RemedyKind::layout, RemedyKind::last_resort}) {
      for (const Alternatives& edits : remedy_edits(job, kind)) {
        for (const PlanEdit& edit : edits) {
          const std::optional<Scenario> changed = try_edit(job, edit);
          if (!changed) continue;
          ++compared;
          EXPECT_EQ(values_of(*changed), values_of(load_scenario(sources, own + edit.settings)))
              << describe(edit.settings);
        }
      }
    }
    EXPECT_GE(compared, 8);
  }
}

TEST(Catalogue, OffersTheExpertsSaversAndShallowerSchedules) {
  const Scenario job = load_scenario(
      Settings{}, {"model=mixtral-8x7b", "cluster.cards=16",
                   "plan={framework: generic, tp: 2, pp: 2, ep: 2, schedule: dualpipev, overlap_micro_batches: true}"});
  std::vector<Settings> offered;
  for (const RemedyKind kind : {RemedyKind::setting, RemedyKind::layout}) {
    for (const Alternatives& edits : remedy_edits(job, kind)) {
      for (const PlanEdit& edit : edits) {
        if (try_edit(job, edit)) offered.push_back(edit.settings);
      }
    }
  }
  EXPECT_THAT(offered, ::testing::IsSupersetOf({Settings{"plan.recompute_experts=level0"},
                                                Settings{"plan.overlap_micro_batches=false"},
                                                Settings{"plan.overlap_micro_batches=false", "plan.schedule=1f1b"},
                                                Settings{"plan.etp=1", "plan.ep=4", "plan.sp=true"}}));
}

TEST(Catalogue, APolicyGoesFromItsMildestEditToItsStrongest) {
  EXPECT_THAT(outcomes(llama_7b_job({"plan.zero=1", "plan.shard_group=4"}), Policy::shard_more),
              ElementsAre("ZeRO is now at stage 2", "ZeRO is now at stage 3", "state is now sharded over all 8 cards"));
  EXPECT_THAT(outcomes(llama_7b_job({"plan.flash=false"}), Policy::recompute),
              ElementsAre("the attention core is now recomputed", "every layer is now recomputed"));
  EXPECT_THAT(outcomes(llama_7b_job({"plan.micro_batch=5", "train.global_batch=80"}), Policy::shrink_micro_batch),
              ElementsAre("the micro-batch is now 2", "the micro-batch is now 1"));
  // Only ZeRO-3 can keep its weights on the host.
  EXPECT_THAT(outcomes(llama_7b_job({"plan.zero=2"}), Policy::offload),
              ElementsAre("the optimizer is now on the host", "activations now wait on the host"));
}

TEST(Catalogue, APolicyPassesOverWhatTheFrameworkCannotLaunch) {
  const Scenario job = llama_7b_job({"plan.framework=mindspeed", "plan.zero=1"});
  EXPECT_EQ(outcomes(job, Policy::shard_more).at(0), "the model is now split by tp 2 and pp 1");
}

TEST(Catalogue, ASearchGetsEachAlternativeAndEachCombinationOfEntries) {
  std::vector<int> stages;
  for (const Plan& plan : plans_varying(llama_7b_job(), "plan.zero")) stages.push_back(plan.zero);
  EXPECT_THAT(stages, ElementsAre(0, 1, 2, 3));
  std::set<std::array<bool, 3>> offloads;
  for (const Plan& plan : plans_varying(llama_7b_job(), "plan.offload")) {
    offloads.insert({plan.offload.optimizer, plan.offload.weights, plan.offload.activations});
  }
  EXPECT_EQ(offloads.size(), 2 * 2 * 2);
}

}  // namespace
}  // namespace shardlab::testing
