#include "core/units.h"
#include "frameworks/load.h"
#include "frameworks/scenario_file.h"
#include "scenario/files/card_file.h"
#include "scenario/keys/resilience_keys.h"
#include "scenario/rules/rules.h"
#include "tests/scenario/support.h"

namespace shardlab::test {
namespace {

using ::testing::ElementsAre;

Scenario with(const std::string& keys, const Names& overrides = {}) {
  return parse_scenario("model: llama-2-7b\n" + keys, overrides);
}

Names resilience_values(const Scenario& scenario) {
  Names values;
  for (const Key& key : resilience_keys()) values.push_back(key.field.show(scenario));
  return values;
}

const char* const kEveryKey = R"(
checkpoint: {dir: "/data/my ckpt", every: 7, keep: 2, storage: 20 Gb/s}
faults:
  - {kind: memory_leak, step: 5, card: 3, bytes: 2 GiB, steps: 4, repeat: yes}
  - {kind: bit_flip, rate: 1e-2, bit: 22}
recovery:
  on_oom: [recompute, restart]
  on_nan: rollback
  on_spike: [lower_lr]
  on_card_loss: [shrink, restart]
  on_hang: restart
  tries: 2
  limit: 9
  spares: 1
  restart: 2 min
  timeout: 0.5 h
  spike_ratio: 1.5
  clip_factor: 0.25
  large_gradient: 10
  lr_factor: 0.1
  rewarm_steps: 4
  memory_threshold: 0.9
  detect: false
strategies:
  "Cheap: v1.0 # 快": {on_nan: [skip], checkpoint_every: 3, timeout: 90 s}
  "null":
  none: {on_nan: []}
)";

TEST(Resilience, ReadsEveryKey) {
  const Scenario scenario = with(kEveryKey);
  const Checkpointing& saved = scenario.checkpoint;
  EXPECT_EQ(std::tie(saved.dir, saved.every, saved.keep, saved.storage_bytes_per_s),
            std::tuple("/data/my ckpt", 7, 2, 2.5e9));
  const Fault& leak = scenario.faults.at(0);
  EXPECT_EQ(std::tie(leak.kind, leak.step, leak.card, leak.bytes, leak.steps, leak.repeat),
            std::tuple(FaultKind::memory_leak, 5, 3, 2 * kGiB, 4, true));
  const Fault& flip = scenario.faults.at(1);
  EXPECT_EQ(std::tie(flip.step, flip.rate, flip.card, flip.bit), std::tuple(std::nullopt, 0.01, std::nullopt, 22));
  const Recovery& r = scenario.recovery;
  EXPECT_THAT(r.on_oom, ElementsAre(Policy::recompute, Policy::restart));
  EXPECT_THAT(r.on_nan, ElementsAre(Policy::rollback));
  EXPECT_THAT(r.on_spike, ElementsAre(Policy::lower_lr));
  EXPECT_THAT(r.on_card_loss, ElementsAre(Policy::shrink, Policy::restart));
  EXPECT_THAT(r.on_hang, ElementsAre(Policy::restart));
  EXPECT_EQ(std::tie(r.tries, r.limit, r.spares, r.restart_s, r.timeout_s, r.rewarm_steps, r.detect),
            std::tuple(2, 9, 1, 120, 1800, 4, false));
  EXPECT_EQ(std::tie(r.spike_ratio, r.clip_factor, r.large_gradient, r.lr_factor, r.memory_threshold),
            std::tuple(1.5, 0.25, 10, 0.1, 0.9));
  EXPECT_NO_THROW(validate(scenario));
}

TEST(Resilience, AStrategyLiesOverTheScenariosRecovery) {
  const std::vector<Strategy> strategies = with(kEveryKey).strategies;
  ASSERT_EQ(strategies.size(), 3);
  const Strategy& cheap = strategies[0];
  EXPECT_EQ(std::tie(cheap.name, cheap.checkpoint_every, cheap.recovery.timeout_s, cheap.recovery.restart_s),
            std::tuple("Cheap: v1.0 # 快", 3, 90, 120));
  EXPECT_THAT(cheap.recovery.on_nan, ElementsAre(Policy::skip));
  EXPECT_THAT(strategies[1].recovery.on_nan, ElementsAre(Policy::rollback));
  EXPECT_EQ(strategies[1].recovery.timeout_s, 1800);
  EXPECT_TRUE(strategies[2].recovery.on_nan.empty());
}

TEST(Resilience, WrittenScenariosLoseNothing) {
  const Scenario scenario = with(kEveryKey, {"faults.1.bit=3"});
  for (const auto write : {emitting::written_yaml, emitting::written_json, emitting::planned_yaml}) {
    EXPECT_EQ(resilience_values(parse_scenario(write(scenario))), resilience_values(scenario)) << write(scenario);
  }
}

TEST(Resilience, SetReachesInsideFaultsAndStrategies) {
  const Scenario scenario =
      with(kEveryKey, {"faults.0.step=6", "faults[0].card=null", "faults.1=null", "strategies.none=null",
                       "strategies.null.on_oom=offload", "strategies.Mine={on_nan: [skip]}"});
  ASSERT_EQ(scenario.faults.size(), 1);
  EXPECT_EQ(std::tie(scenario.faults[0].step, scenario.faults[0].card), std::tuple(6, std::nullopt));
  ASSERT_EQ(scenario.strategies.size(), 3);
  EXPECT_THAT(scenario.strategies[1].recovery.on_oom, ElementsAre(Policy::offload));
  EXPECT_EQ(scenario.strategies[2].name, "Mine");
  EXPECT_EQ(with(kEveryKey, {"faults={kind: hang, step: 2}"}).faults.size(), 1);
  EXPECT_TRUE(with(kEveryKey, {"faults=[]"}).faults.empty());
  EXPECT_FALSE(with(kEveryKey, {"recovery=null"}).recovery.has_policies());
  EXPECT_THAT(refusal_of([] { with(kEveryKey, {"faults.2.step=1"}); }), HasSubstr("a list of 2, counted from 0"));
  EXPECT_THAT(refusal_of([] { with("strategies: {a: {on_nan: skip}}", {"strategies.a.on_nan.0=rollback"}); }),
              HasSubstr("strategies.a.on_nan is a single value"));
}

TEST(Resilience, TheDirectoryIsRelativeToTheFile) {
  ScratchFolder folder;
  const std::string file = folder.write("job.yaml", "model: llama-2-7b\ncheckpoint: {dir: ckpt}");
  EXPECT_EQ(load_scenario(file).checkpoint.dir, folder.path() / "ckpt");
  EXPECT_EQ(load_scenario(file, {"checkpoint.dir=here"}).checkpoint.dir, "here");
}

TEST(Resilience, FactorsAndLinksHaveDefaults) {
  const auto fault = [](const std::string& keys, const Names& overrides = {}) {
    return with("faults: [{step: 1, " + keys + "}]", overrides).faults.at(0);
  };
  for (const auto& [kind, factor] :
       {std::pair{"lr_spike", 100.0}, {"long_batch", 2}, {"straggler", 1.5}, {"slow_link", 4}, {"slow_input", 2}}) {
    EXPECT_EQ(fault(std::string("kind: ") + kind).factor, factor) << kind;
  }
  const std::string slow = "kind: slow_link";
  EXPECT_EQ(fault(slow).link, FaultyLink::card_link);
  EXPECT_EQ(fault(slow, {"cluster.cards=16"}).link, FaultyLink::network);
  EXPECT_EQ(fault(slow, {"cluster.card_links=false"}).link, FaultyLink::pcie);
  EXPECT_EQ(fault(slow, {"cluster.card=ascend-910a"}).link, FaultyLink::pcie);  // two HCCS groups of four
  EXPECT_EQ(fault(slow, {"cluster.card=ascend-910a", "cluster.cards=4"}).link, FaultyLink::card_link);
  EXPECT_EQ(fault(slow + ", link: HCCS", {"cluster.cards=16"}).link, FaultyLink::card_link);
  EXPECT_EQ(fault(slow + ", link: roce", {"cluster.cards=16"}).link, FaultyLink::network);
}

TEST(Resilience, RefusalsNameTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"faults: [{kind: nan_gradeint, step: 1}]", "did you mean nan_gradient?"},
      {"faults: [{step: 1}]", "the key kind is required"},
      {"faults: [hang]", "expected a fault, such as"},
      {"faults: [{kind: hang}]", "a step, or a rate"},
      {"faults: [{kind: hang, step: 1, rate: 0.1}]", "not both"},
      {"faults: [{kind: hang, step: 0}]", "expected a whole number from 1"},
      {"faults: [{kind: hang, step: 51}]", "the run ends at step 50"},
      {"faults: [{kind: hang, rate: 2}]", "from 0 to 1"},
      {"faults: [{kind: hang, step: 1, card: 8}]", "numbered from 0 to 7"},
      {"faults: [{kind: hang, step: 1, factor: 2}]", "hang has no such key"},
      {"faults: [{kind: memory_leak, step: 1}]", "the key bytes is required"},
      {"faults: [{kind: slow_link, step: 1, factor: 0.25}]", "how many times worse"},
      {"faults: [{kind: slow_link, step: 1, link: ib}]", "its slowest is card_link"},
      {"faults: [{kind: hang, step: 1, card: null}]", "faults[0].card = nothing: give the key a value"},
      {"pitfalls: [{kind: fixed_tile, bytes: null}]", "pitfalls[0].bytes = nothing: give the key a value"},
      {"recovery: {on_oom: [rollback]}", "for another kind of failure; expected empty_cache"},
      {"recovery: {on_nan: [rolback]}", "did you mean rollback?"},
      {"recovery:\n  on_nan: skip, rollback", "needs its brackets"},
      {"recovery: {timeout: 600}", "expected a duration"},
      {"checkpoint: {every: 0}", "checkpoint.every = 0"},
      {"strategies: [a, b]", "expected names and their keys"},
      {"strategies: {a: {on_nna: [skip]}}", "did you mean on_nan?"},
      {"strategies: {a: {on_hang: [skip]}}", "strategies.a.on_hang"},
  };
  for (const auto& [keys, reason] : cases) {
    EXPECT_THAT(refusal_of([text = keys] { with(text); }), HasSubstr(reason)) << keys;
  }
}

TEST(Resilience, OnlyTheOlderChipsSaturate) {
  for (const char* card : {"ascend-910a", "atlas-300i-pro", "atlas-300i-duo"}) {
    EXPECT_TRUE(load_card(card).saturates_fp16) << card;
  }
  for (const char* card : {"ascend-910b3", "atlas-350", "a100-80g"})
    EXPECT_FALSE(load_card(card).saturates_fp16) << card;
}

}  // namespace
}  // namespace shardlab::test
