// One collective among all of a cluster's cards, at a range of sizes. Times are emulated; only the check moves data.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "collectives/algorithms/rounds.h"
#include "collectives/transport/processes.h"
#include "hardware/topology.h"

namespace shardlab::microbench {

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

struct CollectiveRow {
  int64_t bytes = 0;
  int64_t elements = 0;
  double time_s = 0;
  double algorithm_bytes_per_s = 0;
  double bus_bytes_per_s = 0;
  std::string algorithm;
  std::string limiting_link;
  std::optional<int64_t> wrong_elements;  ///< over all cards, if the data was moved
};

/// Every process calls it. Throws InputError for a sweep that the cluster or the host cannot carry out.
std::vector<CollectiveRow> run_sweep(const Sweep& sweep, const Cluster& cluster, Processes& processes);

/// Carries out each card's rounds on real buffers, and counts the elements, over all cards, that differ from what the
/// collective is defined to give. Every process calls it, and gets the same answer.
int64_t count_wrong_elements(const Collective& collective, const Topology& topology,
                             const std::function<Rounds(int card)>& rounds_of, Processes& processes);

}  // namespace shardlab::microbench
