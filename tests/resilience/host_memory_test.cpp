#include "training/run/host_memory.h"

#include <gmock/gmock.h>

#include "core/units.h"
#include "shardlab/errors.h"
#include "tests/scenario/support.h"
#include "tests/support/runs.h"
#include "training/resilience/detectors/audit.h"

namespace shardlab::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(HostMemory, IsTheLeastThatTheKernelAndEachEnclosingGroupLeave) {
  test::ScratchFolder root;
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable: 8000 kB\n");
  EXPECT_EQ(host_bytes_available(root.path()), 8000 * kKiB);

  root.write("proc/self/cgroup", "0::/jobs/mine\n");
  root.write("sys/fs/cgroup/jobs/mine/memory.max", "max\n");
  EXPECT_EQ(host_bytes_available(root.path()), 8000 * kKiB);
  root.write("sys/fs/cgroup/jobs/memory.max", "5000\n");
  root.write("sys/fs/cgroup/jobs/memory.stat", "file 3000\nanon 1000\nanon_thp 7\n");
  EXPECT_EQ(host_bytes_available(root.path()), 4000);

  root.write("proc/self/cgroup", "5:cpu:/other\n4:memory:/mine\n");
  root.write("sys/fs/cgroup/memory/mine/memory.limit_in_bytes", "700\n");
  root.write("sys/fs/cgroup/memory/mine/memory.stat", "rss 1\ntotal_rss 200\n");
  EXPECT_EQ(host_bytes_available(root.path()), 500);
}

TEST(HostMemory, CoversTheStateOfEveryCardAndTheCopiesThatRecoveryKeeps) {
  const Settings job = {"plan.framework=generic", "plan.zero=3", "train.seq=128", "train.global_batch=8"};
  const CompiledJob plain(llama_7b_job(job));
  const auto parameters = static_cast<double>(plain.program.model_parameters);
  const auto needed = [](const CompiledJob& compiled, int cards) {
    return static_cast<double>(host_bytes_needed(compiled, cards, true, false));
  };
  // bf16 weights, fp32 gradients, a master copy and two moments
  EXPECT_GT(needed(plain, 8), 18 * parameters);
  EXPECT_LT(needed(plain, 8), 2 * 18 * parameters);
  EXPECT_NEAR(needed(plain, 8) / needed(plain, 4), 2, 0.01);
  const CompiledJob recovering(llama_7b_job(job + Settings{"recovery.on_nan=rollback", "checkpoint.keep=2"}));
  EXPECT_NEAR(needed(recovering, 8) - needed(plain, 8), 5 * 12 * parameters, 1);
}

TEST(HostMemory, LeavesOutTensorsThatHoldNoValues) {
  const CompiledJob toy(tiny_job({"plan.framework=deepspeed", "plan.zero=2", "load.weights=host"}));
  EXPECT_GT(estimate(toy.scenario).memory.peak_allocated, 900 * kMiB);
  EXPECT_LT(host_bytes_needed(toy, 8, true, false), 70 * kMiB);
}

TEST(HostMemory, CountsTheFp32StepThatTheFirstGradientIsCheckedAgainst) {
  const CompiledJob job(tiny_job({"plan.framework=generic", "cluster.cards=1", "model.hidden=512", "model.ffn=2048"}));
  // The plain step holds at least its weights, gradients and moments.
  const int64_t too_few = host_bytes_needed(job, 1, true, false) + 16 * job.program.model_parameters;
  test::ScratchFolder root;
  root.write("proc/meminfo", fmt::format("MemAvailable: {} kB\n", too_few / kKiB));
  const HostMemoryBudget room(*single_process(), root.path());
  EXPECT_THROW(room.require(job, false, false, "it", audit_host_bytes(job)), InputError);
  EXPECT_NO_THROW(room.require(job, false, false, "it"));
}

TEST(HostMemory, HoldsEveryPlanToWhatWasFreeAtTheStart) {
  test::ScratchFolder root;
  root.write("proc/meminfo", "MemAvailable: 1048576 kB\n");
  const HostMemoryBudget room(*single_process(), root.path());
  root.write("proc/meminfo", "MemAvailable: 1 kB\n");
  EXPECT_NO_THROW(room.require(CompiledJob(tiny_job()), false, false, "a toy"));
  EXPECT_THAT([&] { room.require(CompiledJob(llama_7b_job({"plan.zero=3"})), false, false, "the new plan"); },
              ThrowsMessage<InputError>(::testing::AllOf(HasSubstr("the new plan"), HasSubstr("1.00 GiB free"))));
}

TEST(HostMemory, ARunThatIsRefusedLeavesNoCheckpointDirectory) {
  const test::ScratchFolder root;
  Scenario job = llama_7b_job({"cluster.cards=4096", "plan.zero=1", "train.miniature=off"});
  job.checkpoint.dir = root.path() / "ckpt";
  for (const bool resume : {false, true}) {
    RunOptions options;
    options.resume = resume;
    EXPECT_THAT([&] { run_supervised(job, *single_process(), options); },
                ThrowsMessage<InputError>(HasSubstr("of the host's own memory")));
    EXPECT_FALSE(std::filesystem::exists(job.checkpoint.dir));
  }
}

}  // namespace
}  // namespace shardlab::testing
