#include "training/run/full_size_memory.h"

#include "training/predict/memory/fullest_stages.h"

#include <algorithm>

#include "training/compile/batch_bindings.h"

namespace shardlab {

FullSizeMemory::FullSizeMemory(const CompiledJob& job, const std::vector<int>& separate_cards)
    : job_(job), replay_(job.program, job.scenario.cluster) {
  for (const int card : separate_cards) replay_.set_apart(card, job.scenario.cluster);
  if (!job.scenario.train.is_ragged()) return;
  // With ragged batches each replica's allocator has a history of its own.
  constexpr int kReplicasFollowed = 8;
  const Mesh& mesh = job.program.mesh;
  for (const int stage : stages_to_replay(job.program)) {
    for (int replica = 1; replica < std::min(kReplicasFollowed, job.scenario.replicas()); ++replica) {
      replay_.set_apart(mesh.moved(mesh.moved(0, Axis::pipeline, stage), Axis::data, replica), job.scenario.cluster);
    }
  }
}

std::optional<FailedAllocation> FullSizeMemory::run_step(int step, int64_t batch, StepOutcome outcome,
                                                         double length_factor) {
  if (!job_.scenario.train.is_ragged()) return replay_.run_step(step, outcome, length_factor);
  return replay_.run_step(step, outcome, length_factor, [&](int card, int micro_batch) {
    const int replica = job_.program.mesh.coordinate(Axis::data, card);
    return bindings_at(job_.scenario, job_.program, first_sequence(job_.scenario, batch, replica, micro_batch));
  });
}

/// With ragged batches, the card that allocated most need not be the one whose cache is most fragmented.
MemoryBytes FullSizeMemory::summary() const {
  MemoryBytes fullest = replay_.summary();
  if (job_.scenario.train.is_ragged()) fullest.peak_reserved = replay_.most_reserved_bytes();
  return fullest;
}

}  // namespace shardlab
