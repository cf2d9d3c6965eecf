// What a plan's step time and memory cannot be below. Nothing here is reported: it only decides what is worth
// estimating.
#pragma once

#include "training/search/probes.h"

namespace shardlab::search {

/// For the plans that share a frame and a pipeline.
class Bounds {
 public:
  /// The scenario's own plan plays no part.
  Bounds(const Scenario& scenario, const Plan& plan);

  /// The longest of the paths that run down the pipeline to a stage, through all its passes, and back up.
  [[nodiscard]] double step_seconds(const Plan& plan, const PassCosts& passes, const StateCosts& state) const;

  /// The state, and what the warm-up's forward passes save.
  [[nodiscard]] int64_t peak_bytes(const Plan& plan, const PassCosts& passes, const StateCosts& state) const;

 private:
  struct InFlight {
    int stage = 0;
    std::vector<int> passes_by_chunk;
  };

  FrameworkTime framework_;
  double slack_;
  double micro_batches_;
  std::vector<int> layers_;  ///< of each stage
  std::vector<InFlight> in_flight_;
};

/// For every plan of a frame that has these costs: its work, spread evenly over the stages.
double least_step_seconds(const Scenario& scenario, const Plan& frame, const PassCosts& passes);

}  // namespace shardlab::search
