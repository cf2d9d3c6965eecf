#include "training/predict/memory/least_memory.h"

#include <algorithm>

#include "training/predict/memory/ledger.h"
#include "training/predict/memory/memory_replay.h"

namespace shardlab {
namespace {

/// What a stretch of the program does to the bytes in use.
struct Swing {
  int64_t net_bytes = 0;
  int64_t peak_bytes = 0;

  void append(Swing next) {
    peak_bytes = std::max(peak_bytes, net_bytes + next.peak_bytes);
    net_bytes += next.net_bytes;
  }
};

class Swings {
 public:
  explicit Swings(const Program& program, bool on_host = false)
      : program_(program), on_host_(on_host), blocks_(program.blocks.size()), routines_(program.routines.size()) {}

  int64_t peak_bytes(const Stage& stage) {
    Swing all;
    for (const Action& action : stage.setup) all.append(of_routine(action.routine));
    for (const bool first : {true, false}) {
      for (const Action& action : stage.step) {
        if (StepOutcome{.first_applied = first}.admits(action.guard)) all.append(of_routine(action.routine));
      }
    }
    return all.peak_bytes;
  }

 private:
  Swing of_routine(int routine) {
    std::optional<Swing>& known = routines_[routine];
    if (known) return *known;
    Swing swing;
    for (const Call& call : program_.routines[routine]) swing.append(of_block(call.block));
    return known.emplace(swing);
  }

  Swing of_block(int block) {
    std::optional<Swing>& known = blocks_[block];
    if (known) return *known;
    Swing swing;
    for (const Op& op : program_.blocks[block].ops) {
      for (std::size_t i = op.reuses_input ? 1 : 0; op.piece.index == 0 && i < op.outputs.size(); ++i) {
        swing.append({bytes(op.outputs[i]), bytes(op.outputs[i])});
      }
      for (const TensorId id : op.frees) swing.net_bytes -= bytes(id);
    }
    return known.emplace(swing);
  }

  [[nodiscard]] int64_t bytes(TensorId id) const {
    const Tensor& tensor = program_.tensors[id];
    return tensor.on_host == on_host_ ? tensor.bytes(program_.largest) : 0;
  }

  const Program& program_;
  bool on_host_;
  std::vector<std::optional<Swing>> blocks_;
  std::vector<std::optional<Swing>> routines_;
};

}  // namespace

int64_t least_peak_bytes(const Program& program, int stage) {
  return Swings(program).peak_bytes(program.stages[stage]);
}

bool fits_host(const Program& program, const Cluster& cluster) {
  if (std::ranges::none_of(program.tensors, &Tensor::on_host)) return true;
  Swings swings(program, true);
  return std::ranges::all_of(stages_to_replay(program), [&](int stage) {
    return swings.peak_bytes(program.stages[stage]) <= host_budget_bytes(cluster);
  });
}

bool may_fit(const Program& program, const Cluster& cluster) {
  Swings swings(program);
  return fits_host(program, cluster) && std::ranges::all_of(stages_to_replay(program), [&](int stage) {
           return swings.peak_bytes(program.stages[stage]) <= budget_bytes(program, cluster, stage);
         });
}

bool fits_cards(const Program& program, const Cluster& cluster) {
  return may_fit(program, cluster) && !MemoryReplay(program, cluster).reach_steady_state();
}

}  // namespace shardlab
