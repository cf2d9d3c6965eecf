// One collective among all of a cluster's cards, at a range of sizes.
#pragma once

#include <string>
#include <vector>

#include "app/report/text/collective_table.h"
#include "collectives/algorithms/rounds.h"
#include "collectives/transport/processes.h"

namespace shardlab::cli {

struct Sweep {
  std::string name;
  CollectiveKind kind = CollectiveKind::all_reduce;
  DType dtype = DType::fp32;
  int64_t min_bytes = 0;
  int64_t max_bytes = 0;
  int64_t step_bytes = 0;  ///< 0 to multiply by `step_factor` instead
  double step_factor = 2;
  bool check = false;
  std::vector<std::string> notes;
};

/// All processes call it together. Throws InputError for a sweep that the cluster or the host cannot carry out.
report::CollectiveTable run_sweep(const Sweep& sweep, const Cluster& cluster, Processes& processes);

}  // namespace shardlab::cli
