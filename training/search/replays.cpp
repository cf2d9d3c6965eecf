#include "training/search/replays.h"

#include <atomic>

#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/memory/memory_replay.h"

namespace shardlab::search {
namespace {

/// Nothing if the stage runs out of memory or into its margin. Stages share none, so its replay is the same with the
/// others idle.
std::optional<MemoryBytes> replay_stage(Program program, const Cluster& cluster, int stage, double margin) {
  for (int other = 0; other < std::ssize(program.stages); ++other) {
    if (other != stage) program.stages[other].setup = program.stages[other].step = {};
  }
  MemoryReplay replay(program, cluster);
  replay.stop_above(with_margin(budget_bytes(program, cluster, stage), margin));
  return replay.reach_steady_state() ? std::nullopt : std::optional(replay.summary());
}

}  // namespace

std::vector<std::optional<Estimate>> estimate_those_that_fit(const std::vector<Scenario>& scenarios, double margin,
                                                             Workers& workers) {
  std::vector<Program> programs(scenarios.size());
  workers.for_each(scenarios.size(), [&](std::size_t job) { programs[job] = compile(scenarios[job]); });

  std::vector<std::tuple<std::size_t, int, std::optional<MemoryBytes>>> replays;
  for (std::size_t job = 0; job < scenarios.size(); ++job) {
    for (const int stage : stages_to_replay(programs[job])) replays.emplace_back(job, stage, std::nullopt);
  }
  std::vector<std::atomic<bool>> out_of_memory(scenarios.size());
  // The fullest stages come first, since one that does not fit spares the replay of the others.
  std::vector<std::pair<int64_t, std::size_t>> order;
  order.reserve(replays.size());
  for (const auto& [job, stage, memory] : replays)
    order.emplace_back(least_peak_bytes(programs[job], stage), order.size());
  std::ranges::sort(order, std::greater{});
  workers.for_each(replays.size(), [&](std::size_t i) {
    auto& [job, stage, memory] = replays[order[i].second];
    if (!out_of_memory[job]) memory = replay_stage(programs[job], scenarios[job].cluster, stage, margin);
    if (!memory) out_of_memory[job] = true;
  });

  std::vector<std::optional<Estimate>> estimates(scenarios.size());
  workers.for_each(scenarios.size(), [&](std::size_t job) {
    if (out_of_memory[job]) return;
    estimates[job] =
        estimate_without_memory(scenarios[job], programs[job], Links(programs[job], scenarios[job].cluster));
  });
  for (const auto& [job, stage, memory] : replays) {
    if (estimates[job]) estimates[job]->memory = stage == 0 ? *memory : fuller(estimates[job]->memory, *memory);
  }
  return estimates;
}

}  // namespace shardlab::search
