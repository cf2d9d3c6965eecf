#include "training/predict/memory/least_memory.h"

#include <algorithm>

#include "training/predict/memory/fullest_stages.h"
#include "training/predict/memory/memory_replay.h"
#include "training/predict/memory/memory_tracker.h"

namespace shardlab {
namespace {

/// What a stretch of the program does to the bytes in use.
struct MemoryDelta {
  int64_t net_bytes = 0;
  int64_t peak_bytes = 0;

  void append(MemoryDelta next) {
    peak_bytes = std::max(peak_bytes, net_bytes + next.peak_bytes);
    net_bytes += next.net_bytes;
  }
};

class MemoryDeltas {
 public:
  explicit MemoryDeltas(const Program& program, bool on_host = false)
      : program_(program), on_host_(on_host), blocks_(program.blocks.size()), routines_(program.routines.size()) {}

  int64_t peak_bytes(const Stage& stage) {
    MemoryDelta all;
    for (const Action& action : stage.setup) all.append(of_routine(action.routine));
    for (const bool first : {true, false}) {
      for (const Action& action : stage.step) {
        if (StepOutcome{.first_applied = first}.admits(action.guard)) all.append(of_routine(action.routine));
      }
    }
    return all.peak_bytes;
  }

 private:
  MemoryDelta of_routine(int routine) {
    std::optional<MemoryDelta>& known = routines_[routine];
    if (known) return *known;
    MemoryDelta delta;
    for (const Call& call : program_.routines[routine]) delta.append(of_block(call.block));
    return known.emplace(delta);
  }

  MemoryDelta of_block(int block) {
    std::optional<MemoryDelta>& known = blocks_[block];
    if (known) return *known;
    MemoryDelta delta;
    for (const Op& op : program_.blocks[block].ops) {
      for (std::size_t i = op.reuses_input ? 1 : 0; op.piece.index == 0 && i < op.outputs.size(); ++i) {
        delta.append({bytes(op.outputs[i]), bytes(op.outputs[i])});
      }
      for (const TensorId id : op.frees) delta.net_bytes -= bytes(id);
    }
    return known.emplace(delta);
  }

  [[nodiscard]] int64_t bytes(TensorId id) const {
    const Tensor& tensor = program_.tensors[id];
    return tensor.on_host == on_host_ ? tensor.allocated_bytes(program_.largest) : 0;
  }

  const Program& program_;
  bool on_host_;
  std::vector<std::optional<MemoryDelta>> blocks_;
  std::vector<std::optional<MemoryDelta>> routines_;
};

}  // namespace

std::vector<StagePeak> least_peaks(const Program& program) {
  MemoryDeltas deltas(program);
  std::vector<StagePeak> peaks;
  for (const int stage : stages_to_replay(program)) peaks.push_back({stage, deltas.peak_bytes(program.stages[stage])});
  std::ranges::stable_sort(peaks, std::greater{}, &StagePeak::bytes);
  return peaks;
}

bool fits_host(const Program& program, const Cluster& cluster) {
  if (std::ranges::none_of(program.tensors, &Tensor::on_host)) return true;
  MemoryDeltas deltas(program, true);
  return std::ranges::all_of(stages_to_replay(program), [&](int stage) {
    return deltas.peak_bytes(program.stages[stage]) <= host_budget_bytes(cluster);
  });
}

bool may_fit(const Program& program, const Cluster& cluster) {
  return fits_host(program, cluster) && std::ranges::all_of(least_peaks(program), [&](StagePeak peak) {
           return peak.bytes <= budget_bytes(program, cluster, peak.stage);
         });
}

bool fits_cards(const Program& program, const Cluster& cluster) {
  return may_fit(program, cluster) && !MemoryReplay(program, cluster).reach_steady_state();
}

}  // namespace shardlab
