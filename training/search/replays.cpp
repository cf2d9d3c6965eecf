#include "training/search/replays.h"

#include <atomic>

#include "core/lists.h"
#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/memory/memory_replay.h"

namespace shardlab::search {
namespace {

struct StageReplay {
  std::size_t job = 0;
  int stage = 0;
  std::optional<MemoryBytes> memory;  ///< nothing if it runs out, or into its margin
};

std::optional<MemoryBytes> replay_stage(const Program& program, const Cluster& cluster, int stage, double margin) {
  MemoryReplay replay(program, cluster, std::array{stage}, MemoryTracker::Limit::budget);
  replay.stop_above(with_margin(budget_bytes(program, cluster, stage), margin));
  return replay.reach_steady_state() ? std::nullopt : std::optional(replay.summary());
}

}  // namespace

std::vector<std::optional<Estimate>> estimate_those_that_fit(const std::vector<Scenario>& scenarios, double margin,
                                                             Workers& workers) {
  std::vector<Program> programs(scenarios.size());
  workers.for_each(scenarios.size(), [&](std::size_t job) { programs[job] = compile(scenarios[job]); });

  // A job's fullest stage comes first and alone, since it is the one that fails, and then spares the others.
  std::array<std::vector<StageReplay>, 2> fullest_and_others;
  for (std::size_t job = 0; job < scenarios.size(); ++job) {
    for (int rank = 0; const StagePeak peak : least_peaks(programs[job]))
      fullest_and_others[rank++ == 0 ? 0 : 1].push_back({job, peak.stage});
  }
  std::vector<std::atomic<bool>> out_of_memory(scenarios.size());
  for (std::vector<StageReplay>& each : fullest_and_others) {
    workers.for_each(each.size(), [&](std::size_t i) {
      auto& [job, stage, memory] = each[i];
      if (!out_of_memory[job]) memory = replay_stage(programs[job], scenarios[job].cluster, stage, margin);
      if (!memory) out_of_memory[job] = true;
    });
  }
  std::vector<StageReplay> replays = chained(fullest_and_others[0], fullest_and_others[1]);
  std::ranges::sort(replays, {}, &StageReplay::stage);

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
