#include "training/predict/memory/fullest_stages.h"

#include <algorithm>

namespace shardlab {
namespace {

/// What decides how full a stage gets.
class StageLoad {
 public:
  StageLoad(const Program& program, const Stage& stage) : most_by_chunk_(program.chunks_per_stage) {
    std::vector<bool> is_listed(program.routines.size());
    // By micro-batch, which goes through a stage's chunks in order and comes back.
    std::vector<int> chunks_run;
    std::vector<int> in_flight(program.chunks_per_stage);
    int all_in_flight = 0;
    int before_weight_gradients = 0;
    for (const Action& action : stage.step) {
      if (action.kind == ActionKind::forward) {
        if (!is_listed[action.routine]) forward_routines_.push_back(&program.routines[action.routine]);
        is_listed[action.routine] = true;
        if (action.micro_batch >= std::ssize(chunks_run)) chunks_run.resize(action.micro_batch + 1);
        const int chunk = chunks_run[action.micro_batch]++;
        most_by_chunk_[chunk] = std::max(most_by_chunk_[chunk], ++in_flight[chunk]);
        most_ = std::max(most_, ++all_in_flight);
      } else if (action.kind == ActionKind::weight_gradient) {
        --before_weight_gradients;
      }
      if (action.kind != ActionKind::backward && !action.partner) continue;
      --in_flight[--chunks_run[action.partner.value_or(action.micro_batch)]];
      --all_in_flight;
      most_before_weight_gradients_ = std::max(most_before_weight_gradients_, ++before_weight_gradients);
    }
  }

  /// Chunks may differ, so one's passes do not stand for another's.
  [[nodiscard]] bool covers(const StageLoad& other) const {
    return most_ >= other.most_ && most_before_weight_gradients_ >= other.most_before_weight_gradients_ &&
           std::ranges::equal(most_by_chunk_, other.most_by_chunk_, std::greater_equal{}) &&
           std::ranges::equal(forward_routines_, other.forward_routines_,
                              [](const Routine* own, const Routine* others) { return *own == *others; });
  }

 private:
  std::vector<const Routine*> forward_routines_;  ///< whose blocks tell its layers' kinds, and which are recomputed
  int most_ = 0;                                  ///< passes in flight at one time, as are the next two
  std::vector<int> most_by_chunk_;
  int most_before_weight_gradients_ = 0;
};

}  // namespace

std::vector<int> stages_to_replay(const Program& program) {
  if (program.stages.size() == 1) return {0};
  std::vector<int> stages;
  std::vector<StageLoad> replayed;
  for (int stage = 0; stage < std::ssize(program.stages); ++stage) {
    StageLoad load(program, program.stages[stage]);
    if (std::ranges::any_of(replayed, [&](const StageLoad& earlier) { return earlier.covers(load); })) continue;
    replayed.push_back(std::move(load));
    stages.push_back(stage);
  }
  return stages;
}

}  // namespace shardlab
