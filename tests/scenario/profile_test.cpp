// Framework profiles: their layers, their files and the plans that they launch.
#include "core/shipped.h"
#include "core/units.h"
#include "frameworks/load.h"
#include "scenario/files/usual_framework.h"
#include "scenario/plan_change.h"
#include "scenario/rules/launches.h"
#include "scenario/rules/rules.h"
#include "support.h"

namespace shardlab::test {
namespace {

using ::testing::Contains;
using ::testing::IsEmpty;

Scenario under(const std::string& framework, Names overrides = {}) {
  overrides.push_back("plan.framework=" + framework);
  return parse_scenario("model: llama-2-7b", overrides);
}

class ProfileFile : public ::testing::Test {
 protected:
  Scenario with(const std::string& text, const Names& overrides = {}) {
    return under(folder.write("ours.yaml", text), overrides);
  }

  ScratchFolder folder;
};

TEST(Profiles, LoadOnEveryCardAndLaunchTheirOwnDefaults) {
  EXPECT_THAT(shipped_names("frameworks"),
              ::testing::IsSupersetOf({"deepspeed", "fsdp", "generic", "megatron", "megatron-legacy", "mindformers",
                                       "mindspeed", "nanotron", "transformers"}));
  for (const std::string& name : shipped_names("frameworks")) {
    for (const std::string& card : shipped_names("cards")) {
      const Scenario scenario = under(name, {"cluster.card=" + card});
      EXPECT_EQ(scenario.framework.name, name);
      EXPECT_THAT(scenario.notes, IsEmpty()) << name << " on " << card;
      EXPECT_NO_THROW(validate(scenario));
    }
  }
}

TEST(Profiles, TransformersLoadsOntoTheCardBelowZero3) {
  const Scenario whole = under("transformers", {"plan.zero=2"});
  const Scenario sharded = under("transformers", {"plan.zero=3"});
  EXPECT_EQ(whole.load.weights, LoadMode::card);
  EXPECT_EQ(sharded.load.weights, LoadMode::sharded);
  const auto load_mode_under = [](Scenario scenario, const Plan& plan) {
    set_plan(scenario, plan);
    return scenario.load.weights;
  };
  EXPECT_EQ(load_mode_under(whole, sharded.plan), LoadMode::sharded);
  EXPECT_EQ(load_mode_under(sharded, whole.plan), LoadMode::card);
  EXPECT_EQ(load_mode_under(under("transformers", {"load.weights=host"}), sharded.plan), LoadMode::host);
}

TEST_F(ProfileFile, ItsWayOfLoadingFollowsThePlan) {
  for (const auto& [text, whole] : {std::pair{"from: transformers", LoadMode::card},
                                    {"defaults: {load.weights: host}", LoadMode::host},
                                    {"from: deepspeed", LoadMode::sharded}}) {
    Scenario scenario = with(text, {"plan.zero=3"});
    set_plan(scenario, {.zero = 2});
    EXPECT_EQ(scenario.load.weights, whole) << text;
    set_plan(scenario, {.zero = 3});
    EXPECT_EQ(scenario.load.weights, LoadMode::sharded) << text;
  }
}

TEST_F(ProfileFile, InheritsItsFamilyAndItsCounterpart) {
  const Framework trainer = under("transformers").framework;
  const Framework ours = with("from: mindspeed").framework;
  EXPECT_TRUE(are_unrelated(ours, trainer));
  EXPECT_EQ(framework_for_card(ours, false), "megatron");
  EXPECT_EQ(framework_for_card(ours, true), "ours");
  const Framework apart = with("{from: mindspeed, family: none, off_ascend: none}").framework;
  EXPECT_FALSE(are_unrelated(apart, trainer));
  EXPECT_EQ(framework_for_card(apart, false), "ours");
  EXPECT_THAT(refusal_of([&] { with("on_ascend: mindsped"); }), HasSubstr("did you mean mindspeed?"));
}

TEST_F(ProfileFile, IsItsPresetOnlyWhileItChangesNothing) {
  EXPECT_EQ(with("from: transformers").framework.preset, "transformers");
  EXPECT_EQ(with("{from: transformers, time: {gemm_speed: 2}}").framework.preset, "");
  EXPECT_TRUE(with("from: generic").framework.is_ideal);
  EXPECT_FALSE(with("{from: generic, time: {gemm_speed: 2}}").framework.is_ideal);
  EXPECT_FALSE(with("from: fsdp").framework.is_ideal);
}

TEST(Profiles, TransformersCopiesAdapterInputsAndCannotSplitThem) {
  EXPECT_TRUE(under("transformers").framework.memory.copies_adapter_inputs);
  EXPECT_EQ(launch_fault(under("transformers", {"plan.tp=2"})), std::nullopt);
  EXPECT_EQ(launch_fault(under("transformers", {"plan.tp=2", "train.lora=true"})),
            "transformers cannot launch tensor parallelism with LoRA");
}

TEST(Profiles, YieldToTheScenario) {
  EXPECT_TRUE(under("FSDP").framework.memory.fp32_shards);
  EXPECT_EQ(under("fsdp").plan.zero, 3);
  const Scenario changed = under("fsdp", {"plan.zero=2", "profile.memory.fp32_shards=false"});
  EXPECT_EQ(changed.plan.zero, 2);
  EXPECT_FALSE(changed.framework.memory.fp32_shards);
  EXPECT_EQ(under("fsdp", {"plan.zero=2", "plan.zero=null"}).plan.zero, 3);
}

TEST(Profiles, HaveTheirDefaultsNamedButNotTheirFigures) {
  Names named;
  for (const auto& [key, value] : under("fsdp").defaults) named.push_back(fmt::format("{}={}", key, value));
  EXPECT_THAT(named, Contains("plan.zero=3"));
  EXPECT_THAT(named, ::testing::Not(Contains(HasSubstr("profile."))));
}

TEST(Profiles, ChooseGradientsAndScalerByDtype) {
  const Precision half = under("megatron", {"precision.dtype=fp16"}).precision;
  EXPECT_EQ(half.grad_dtype, DType::fp16);
  EXPECT_EQ(half.loss_scale.rule, ScalerRule::megatron);
  EXPECT_EQ(half.loss_scale.initial, 0x1p32);
  EXPECT_EQ(under("megatron").precision.grad_dtype, DType::fp32);
  EXPECT_EQ(under("megatron").precision.loss_scale.rule, ScalerRule::none);
  EXPECT_EQ(under("deepspeed").precision.grad_dtype, DType::bf16);
  EXPECT_EQ(under("deepspeed", {"precision.dtype=fp32"}).precision.grad_dtype, DType::fp32);
  EXPECT_EQ(under("deepspeed", {"precision={dtype: fp16, loss_scale: 128}"}).precision.loss_scale.rule,
            ScalerRule::fixed);
}

TEST_F(ProfileFile, SkipsDefaultsThatDoNotApply) {
  const std::string text =
      "defaults:\n  plan: {sp: true, vpp: 2, recompute_interval: 2, shard_group: 2}\n"
      "  precision: {dtype: bf16, loss_scale: 64}\n";
  const Scenario idle = with(text, {"cluster.card=ascend-910a", "precision.loss_scale.rule=pytorch"});
  EXPECT_THAT(idle.notes, IsEmpty());
  EXPECT_FALSE(idle.plan.sp);
  EXPECT_EQ(idle.plan.vpp, 1);
  EXPECT_EQ(idle.plan.recompute_interval, 1);
  EXPECT_EQ(idle.plan.shard_group, std::nullopt);
  EXPECT_EQ(idle.precision.dtype, DType::fp16);
  EXPECT_EQ(idle.precision.loss_scale.rule, ScalerRule::pytorch);

  const Scenario used = with(text, {"plan={tp: 2, pp: 2, zero: 1, recompute: full}", "precision.dtype=fp16"});
  EXPECT_TRUE(used.plan.sp);
  EXPECT_EQ(used.plan.vpp, 2);
  EXPECT_EQ(used.plan.recompute_interval, 2);
  EXPECT_EQ(used.plan.shard_group, 2);
  EXPECT_EQ(used.precision.loss_scale.initial, 64);
}

TEST_F(ProfileFile, RegathersOnlyUnderZero3) {
  const std::string text = "defaults: {plan: {zero: 3, regather_group: 4}}";
  EXPECT_EQ(with(text).plan.regather_group, 4);
  EXPECT_EQ(with(text, {"plan.zero=2"}).plan.regather_group, std::nullopt);
}

TEST_F(ProfileFile, StartsFromAnotherBesideIt) {
  folder.write("profiles/base.yaml", "from: deepspeed\ntime: {gemm_speed: 0.5, step_host_s: 20 ms}\n");
  folder.write("profiles/ours.yaml",
               "\xef\xbb\xbf"
               "From: base.yaml\r\nMemory:\r\n  Workspace_Bytes: 3 MiB\r\ntime:\r\n  gemm_speed: 0.75\r\n");
  const Scenario scenario = load_scenario(folder.write("job.yaml", "model: gpt2\nplan.framework: profiles/ours.yaml"));
  EXPECT_EQ(scenario.framework.name, "ours");
  EXPECT_EQ(scenario.framework.time.gemm_speed, 0.75);
  EXPECT_DOUBLE_EQ(scenario.framework.time.step_host_s, 0.02);
  EXPECT_EQ(scenario.framework.memory.workspace_bytes, 3 * kMiB);
  EXPECT_EQ(scenario.framework.memory.fp32_gradients, Held::in_update);
}

TEST_F(ProfileFile, TakesTheFiguresOfTheCard) {
  const std::string text = "time: {gemm_speed: 0.5}\ncards: {H100-80G: {time: {gemm_speed: 0.25}}}\n";
  const auto speed = [&](const std::string& profile, const std::string& card) {
    return with(profile, {"cluster.card=" + card}).framework.time.gemm_speed;
  };
  EXPECT_EQ(speed(text, "a100-80g"), 0.5);
  EXPECT_EQ(speed(text, "h100-80g"), 0.25);
  EXPECT_EQ(speed(text, folder.write("our-card.yaml", "from: h100-80g")), 0.25);
  folder.write("base.yaml", text);
  EXPECT_EQ(speed("from: base.yaml", "h100-80g"), 0.25);
  EXPECT_EQ(speed("from: base.yaml\ntime: {gemm_speed: 2}", "h100-80g"), 2);
  EXPECT_THAT(with("cards: {h100-80gb: {time: {gemm_speed: 2}}}").notes, Contains(HasSubstr("did you mean h100-80g?")));
}

TEST_F(ProfileFile, RefusalsNameTheCause) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"memroy: {}", "did you mean memory?"},
           {"memory: {keep_logits: true}", "did you mean keeps_logits?"},
           {"memory: {gemm_speed: 1}", "did you mean profile.time.gemm_speed?"},
           {"time:\n  step_host_s: 5", "ours.yaml:2: time.step_host_s"},
           {"time: {gemm_speed: 0}", "from 0.01 to 100"},
           {"memory: {workspace_bytes: 64}", "with its unit"},
           {"cards: {b200: {time: {gemm_speed: fast}}}", "expected a number"},
           {"cards: {b200: {gemm_speed: 1}}", "unknown key"},
           {"defaults: {model: gpt2}", "cannot choose the model"},
           {"defaults: {profile.time.gemm_speed: 1}", "under `memory` or `time`"},
           {"defaults: {plan.vpp: many}", "whole number"},
           {"from: megatorn", "did you mean megatron?"},
           {"from: ours.yaml", "in a circle"},
           {"launches: {axes: [dp]}", "tp, cp, ep or pp"},
           {"launches:\n  axes:", "write [] for none"},
           {"launches: {refuses: [[pp]]}", "two or more"}}) {
    const std::string& written = text;
    EXPECT_THAT(refusal_of([&] { with(written); }), HasSubstr(cause)) << text;
  }
  EXPECT_THAT(refusal_of([] { under("deepsped"); }), HasSubstr("did you mean deepspeed?"));
}

TEST(Launches, APlanOutOfReachIsANote) {
  const Scenario scenario = under("deepspeed", {"plan={tp: 2, zero: 3}"});
  EXPECT_EQ(launch_fault(scenario), "deepspeed cannot launch ZeRO-3 with tensor parallelism");
  EXPECT_THAT(scenario.notes, Contains(HasSubstr("cannot launch ZeRO-3 with tensor parallelism")));
  EXPECT_EQ(launch_fault(under("deepspeed", {"plan={tp: 2, zero: 1}"})), std::nullopt);
  EXPECT_EQ(launch_fault(under("deepspeed", {"plan.pp=2"})), "deepspeed cannot launch a pipeline");
  EXPECT_EQ(launch_fault(under("deepspeed", {"plan.zero=2"})), std::nullopt);
  EXPECT_EQ(launch_fault(under("nanotron", {"plan={zero: 3, cp: 2}"})),
            "nanotron cannot launch ZeRO-3 or context parallelism");
  EXPECT_EQ(launch_fault(under("generic", {"plan={zero: 3, cp: 2, pp: 2, schedule: zero-bubble}"})), std::nullopt);
}

TEST_F(ProfileFile, ReplacesOnlyTheLaunchListsThatItHas) {
  const std::string text = "from: nanotron\nlaunches: {zero: [3], refuses: [[tp, full]]}";
  EXPECT_EQ(launch_fault(with(text, {"plan.zero=3"})), std::nullopt);
  EXPECT_EQ(launch_fault(with(text, {"plan.cp=2"})), "ours cannot launch ZeRO-0 or context parallelism");
  EXPECT_EQ(launch_fault(with(text, {"plan={zero: 3, tp: 2, recompute: full}"})),
            "ours cannot launch tensor parallelism with full recompute");
}

TEST_F(ProfileFile, TheManualsExampleLoads) {
  const std::string manual = contents_of(in_source("docs/reference/frameworks.md"));
  const std::string opening = "```yaml\n";
  const std::size_t start = manual.find(opening) + opening.size();
  EXPECT_EQ(with(manual.substr(start, manual.find("```", start) - start)).framework.time.attention_speed, 0.8);
}

}  // namespace
}  // namespace shardlab::test
