// A cached block serves only requests that are no larger. So the reserve grows whenever a micro-batch is longer than
// all before it, and settles once the longest has come. A run meets such records ever more rarely, and only they are
// replayed.
#include "training/predict/memory/settled_reserve.h"

#include <algorithm>
#include <cmath>

#include "scenario/sequences.h"
#include "training/compile/batch_bindings.h"
#include "training/compile/compile.h"
#include "training/predict/memory/memory_replay.h"

namespace shardlab {
namespace {

constexpr int64_t kSampledMicroBatches = 4096;

/// With as few micro-batches as fill its pipeline and accumulate, and with the samples that leave the larger reserve.
Scenario with_short_steps(Scenario scenario) {
  const Plan& plan = scenario.plan;
  if (plan.schedule != PipelineSchedule::gpipe) {
    scenario.train.global_batch =
        std::min<int64_t>(scenario.micro_batches(), int64_t{2} * plan.pp) * scenario.replicas() * plan.micro_batch;
  }
  if (scenario.train.overlong) return scenario;
  scenario.train.overlong = Overlong::drop;
  scenario.train.sequences = make_sequences(scenario);
  return scenario;
}

/// The share of draws above the kth record is e^-G, where G is gamma-distributed with a median of k - 1/3.
std::vector<Bindings> median_records(std::vector<Bindings> drawn) {
  std::ranges::sort(drawn);
  std::vector<Bindings> records;
  for (double exponent = 2.0 / 3; records.empty() || records.back() != drawn.back(); ++exponent) {
    const auto above = static_cast<std::size_t>(std::exp(-exponent) * static_cast<double>(drawn.size()));
    records.push_back(drawn[drawn.size() - 1 - above]);
  }
  return records;
}

}  // namespace

void settle_reserve(const Scenario& scenario, MemoryBytes& memory) {
  if (!scenario.train.is_ragged() || scenario.train.batching != Batching::pad) return;
  const Scenario job = with_short_steps(scenario);
  const Program program = compile(job);
  std::vector<Bindings> drawn(kSampledMicroBatches);
  for (int64_t i = 0; i < kSampledMicroBatches; ++i) drawn[i] = bindings_at(job, program, i * job.plan.micro_batch);

  MemoryReplay replay(program, job.cluster);
  bool fails = replay.set_up().has_value();
  int step = 0;
  for (const Bindings& record : median_records(drawn)) {
    // Micro-batches that set no record come between, and leave their blocks behind too.
    const auto lengths = [&](int /*card*/, int micro_batch) {
      return micro_batch == 0
                 ? record
                 : std::min(record, drawn[(step * job.micro_batches() + micro_batch) % kSampledMicroBatches]);
    };
    ++step;
    fails = fails || replay.run_step(step, {.first_applied = step == 1}, 1, lengths).has_value();
  }
  const int64_t settled = fails ? memory.budget : std::min(memory.budget, replay.most_reserved_bytes());
  const int64_t growth = std::max<int64_t>(0, settled - memory.peak_reserved);
  memory.peak_reserved += growth;
  memory.device += growth;
}

}  // namespace shardlab
