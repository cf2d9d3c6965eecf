#pragma once

#include <map>
#include <vector>
#include "training/execute/tensor_store.h"

namespace shardlab {

/// How many tokens each rank of an expert group routes to each expert, as one card of it sees that. A card holds the
/// rows of its experts by expert, and within an expert by the rank that they came from.
class ExpertCounts {
 public:
  ExpertCounts(const Program& program, int card, kernels::Matrix counts)
      : counts_(counts), local_experts_(program.local_experts), rank_(program.mesh.rank(Group::expert, card)) {}

  [[nodiscard]] int ranks() const { return static_cast<int>(counts_.rows); }
  /// The cards that hold experts. Where each routes all the group's tokens, the counts have one row for them all.
  [[nodiscard]] int holders() const { return static_cast<int>(counts_.cols / local_experts_); }
  [[nodiscard]] int rank() const { return rank_; }

  /// From one rank to the `expert`th of another's experts.
  [[nodiscard]] int64_t rows(int from, int to, int64_t expert) const {
    return ids_of(counts_)[from * counts_.cols + to * local_experts_ + expert];
  }

  [[nodiscard]] int64_t rows_of_expert(int holder, int64_t expert) const {
    int64_t sum = 0;
    for (int from = 0; from < ranks(); ++from) sum += rows(from, holder, expert);
    return sum;
  }

  [[nodiscard]] int64_t rows_of_rank(int holder) const {
    int64_t sum = 0;
    for (int64_t expert = 0; expert < local_experts_; ++expert) sum += rows_of_expert(holder, expert);
    return sum;
  }

 private:
  kernels::Matrix counts_;
  int64_t local_experts_;
  int rank_;
};

/// Sums of the imbalance of every routing in a forward pass.
struct RoutingTally {
  double experts = 0;
  double cards = 0;
  int64_t routings = 0;
};

struct RoutingLog {
  RoutingTally tally;
  std::map<int, std::vector<int64_t>> choices;  ///< of each expert in this step, by layer
};

}  // namespace shardlab
