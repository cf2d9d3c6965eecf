// Training state outside any program, keyed by parameter name and offset, so that it loads under any plan.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "collectives/transport/processes.h"
#include "model/pretrained.h"

namespace shardlab {

struct ScalerState {
  double scale = 1;
  int64_t clean_steps = 0;
  int tolerance = 1;
};

/// All that a run needs to go on, apart from its tensors.
struct TrainingProgress {
  int step = 0;                 ///< the last one done
  int64_t updates = 0;          ///< Adam's count, which also drives the learning rate; with none there are no moments
  int64_t batches_skipped = 0;  ///< step s reads batch s + this
  std::optional<ScalerState> scaler;  ///< none for a fresh one, or where the run has no scaler

  // What recoveries have changed, and the detectors remember
  double lr_factor = 1;
  int rewarm_from = 0;  ///< the last step before a new warm-up; 0 for none
  bool clips_tightly = false;
  std::vector<double> recent_losses;
};

/// A run of the elements of a rectangle of a parameter, counted row after row from `first`.
struct StateShard {
  std::string name;  ///< such as "layers.3.q.weight"
  int64_t rows = 0;  ///< of the whole parameter; a vector is [n, 1]
  int64_t cols = 0;
  Region region;
  int64_t first = 0;
  std::vector<float> weights;             ///< the fp32 master copy
  std::vector<std::vector<float>> slots;  ///< the optimizer's; none before the first update
};

/// Cuts `count` elements of a region, from `first` on, where its rows end. Calls visit(elements before the run, its
/// offset in a whole parameter that is `cols` wide, its length).
template <typename Visit>
void for_each_row_run(const Region& region, int64_t cols, int64_t first, int64_t count, Visit visit) {
  for (int64_t done = 0; done < count;) {
    const int64_t row = (first + done) / region.cols;
    const int64_t col = (first + done) % region.cols;
    const int64_t length = std::min(region.cols - col, count - done);
    visit(done, (region.first_row + row) * cols + region.first_col + col, length);
    done += length;
  }
}

using ShardsByCard = std::map<int, std::vector<StateShard>>;

/// What the cards of one process hold. Over all processes, each element is in exactly one shard.
struct Snapshot {
  TrainingProgress progress;
  ShardsByCard cards;
};

/// An element that no shard has given is NaN.
struct WholeParameter {
  int64_t rows = 0;
  int64_t cols = 0;
  std::vector<float> weights;
  std::vector<std::vector<float>> slots;
};

struct WholeState {
  TrainingProgress progress;
  std::map<std::string, WholeParameter> parameters;
  ShardsByCard copies;  ///< as Executor::own_copies() gave them, where the cards' copies may differ

  void add(const StateShard& shard);

  // For state from a checkpoint, which may hold anything. They throw InputError.
  WholeParameter& require(const std::string& name);
  WholeParameter& require(const std::string& name, int64_t rows, int64_t cols);
};

/// Every process calls it together, and gets the whole.
WholeState assemble(const Snapshot& own, Processes& processes);

}  // namespace shardlab
