// Draws plans, faults and policies from a seed. Whatever they are, a run ends with a status and replays exactly.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/random.h"
#include "shardlab/errors.h"
#include "tests/support/runs.h"

namespace shardlab::testing {
namespace {

using Words = std::vector<std::string>;

class Draw {
 public:
  explicit Draw(int seed) : random_(seed, "faults") {}

  Settings job() {
    const Words numerics = {"ignore", "skip",     "tighten_clip",       "lower_lr",
                            "rewarm", "rollback", "rollback_skip_data", "switch_to_bf16"};
    Settings job = {"train.steps=12",
                    "model.layers=4",
                    fmt::format("train.seed={}", next_),
                    "checkpoint.every=" + pick({"1", "3", "10"}),
                    "recovery.spares=" + pick({"0", "2"}),
                    "recovery.limit=25",
                    "recovery.spike_ratio=1.03",
                    "cluster.card=" + pick({"ascend-910b3", "ascend-910a"}),
                    "cluster.hbm=" + pick({"1700 MiB", "30 GiB"}),
                    "precision.dtype=" + pick({"fp32", "fp16", "bf16"}),
                    "plan.framework=" + pick({"generic", "deepspeed", "mindspeed"}),
                    "plan.bucket_elements=5000",
                    "plan.zero=" + pick({"0", "1", "2", "3"}),
                    "plan.micro_batch=" + pick({"1", "2"}),
                    "plan.tp=" + pick({"1", "2"}),
                    "plan.pp=" + pick({"1", "2"}),
                    pick({"plan.cp=2", "plan.offload=[optimizer]", "plan.recompute=full", "plan.flash=false"}),
                    "recovery.on_oom=" + some({"empty_cache", "expandable_segments", "shrink_micro_batch", "recompute",
                                               "shard_more", "offload", "replan", "skip_batch", "restart"}),
                    "recovery.on_nan=" + some(numerics),
                    "recovery.on_spike=" + some(numerics),
                    "recovery.on_card_loss=" + some({"restart", "shrink"}),
                    "recovery.on_hang=" + some({"restart", "shrink"})};
    const Words faults = {fault(), fault(), fault()};
    job.push_back(fmt::format("faults=[{}]", fmt::join(faults, ", ")));
    return job;
  }

 private:
  std::string fault() {
    const std::string kind =
        pick({"nan_gradient", "inf_activation", "bit_flip", "bad_batch", "lr_spike", "memory_leak, bytes: 5 GiB",
              "hbm_pressure, bytes: 29 GiB", "long_batch, factor: 1000", "straggler", "slow_link", "slow_input",
              "card_loss", "hang"});
    return fmt::format("{{kind: {}, {}}}", kind,
                       pick({"step: 1", "step: 4", "step: 7, repeat: true", "step: 12", "rate: 0.2"}));
  }

  std::string pick(const Words& words) { return words[random_.bits(next_++) % words.size()]; }

  std::string some(Words words) {
    Words chosen;
    for (auto count = random_.bits(next_++) % 4; count > 0 && !words.empty(); --count) {
      std::erase(words, chosen.emplace_back(pick(words)));
    }
    return fmt::format("[{}]", fmt::join(chosen, ", "));
  }

  RandomStream random_;
  std::uint64_t next_ = 0;
};

std::string transcript(const RunResult& result) {
  std::string text =
      fmt::format("{} {} {}\n", static_cast<int>(result.status), result.weights_digest, result.clock.total_s);
  for (const StepRecord& step : result.steps) text += fmt::format("{} {} {}\n", step.step, step.loss, step.step_s);
  for (const Event& event : result.events) text += fmt::format("{} {} {}\n", event.step, event.kind, event.message);
  return text;
}

Settings valid_job(Draw& draw) {
  while (true) {
    Settings job = draw.job();
    try {
      tiny_job(job);
      return job;
    } catch (const InputError&) {
      continue;
    }
  }
}

class RandomFaults : public ::testing::TestWithParam<int> {};

TEST_P(RandomFaults, EndWithAStatusAndReplayExactly) {
  Draw draw(GetParam());
  for (int trial = 0; trial < 10; ++trial) {
    const Settings job = valid_job(draw);
    SCOPED_TRACE(describe(job));
    RunResult result;
    ASSERT_NO_THROW(result = run(tiny_job(job)));
    EXPECT_EQ(transcript(run(tiny_job(job))), transcript(result));
    const RunClock& clock = result.clock;
    EXPECT_NEAR(clock.useful_s + clock.wasted_s + clock.recovery_s + clock.checkpoint_s, clock.total_s, 1e-6);
    EXPECT_GE(clock.useful_s, 0);
    EXPECT_TRUE(result.status != RunStatus::completed || result.steps.back().step == 12);
    EXPECT_EQ(result.out_of_memory.has_value(), result.status == RunStatus::out_of_memory);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomFaults, ::testing::Range(0, 12));

}  // namespace
}  // namespace shardlab::testing
