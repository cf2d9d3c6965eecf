// Best-first branch and bound. A candidate waits in one queue under the best figure known for it: its layout's bound,
// its pipeline's, its own, then its real step time. Its memory is replayed only once nothing left could be faster.
#pragma once

#include <atomic>
#include <limits>

#include "training/search/tree.h"

namespace shardlab::search {

/// A plan must be this much faster for each feature that it adds.
inline constexpr double kPriceOfFeature = 2e-4;

inline double score_of(const Plan& plan, double step_s) { return step_s * (1 + kPriceOfFeature * complexity(plan)); }

/// What is reserved past the budget less that share of it. It is negative where room is left.
int64_t bytes_into_margin(const MemoryBytes& memory, double margin);

/// Whether it fits, and leaves that share of its budget free.
bool leaves_margin(const Estimate& estimate, double margin);

struct Found {
  Plan plan;
  Estimate estimate;
};

struct Query {
  int count = 1;  ///< of plans, each of another Tree::Family
  bool offloading = false;
  int64_t most_allocated_bytes = std::numeric_limits<int64_t>::max();
};

class Planner {
 public:
  /// No result depends on the number of threads, which is one a core if zero. The space must outlive the planner.
  Planner(const Space& space, double margin, int threads)
      : space_(space), margin_(margin), workers_(threads), tree_(space, workers_) {}

  /// Fastest first. What one query has learnt, the next does not work out again.
  std::vector<Found> fastest(const Query& query);
  /// Of the plans with the lowest bounds on memory, the one that allocates least. Nothing if no plan is valid.
  std::optional<Found> smallest();

  /// Plans that were bounded one by one or as a whole layout or pipeline, and those that were compiled.
  [[nodiscard]] int64_t considered() const { return tree_.size(); }
  [[nodiscard]] int64_t evaluated() const { return std::ssize(evaluations_) + passed_over_; }

 private:
  struct Candidate {
    double score = 0;
    Node node;
    bool timed = false;  ///< the score is of its real step time

    auto operator<=>(const Candidate&) const = default;
  };

  /// What a plan's own program has shown so far.
  struct Evaluation {
    int64_t allocated_bytes = 0;
    int64_t room_bytes = std::numeric_limits<int64_t>::max();  ///< on the stage that allocates most
    std::optional<double> step_s;
    bool is_ruled_out = false;
    std::optional<Estimate> estimate;

    /// Positive if its tensors alone are too large.
    [[nodiscard]] int64_t excess_bytes(const Query& query) const {
      return allocated_bytes - std::min(room_bytes, query.most_allocated_bytes);
    }
  };

  /// What takes the candidate's place in the queue. Nothing, for one that is replayed, if it is accepted.
  std::vector<Candidate> advance(const Candidate& candidate, const Query& query);
  [[nodiscard]] Evaluation weigh(const Program& program) const;
  /// The first level after the node's that may fit, or the end of its group.
  int next_level(Node node, const Query& query);
  void compile_and_time(const Scenario& scenario, Evaluation& evaluation, const Query& query) const;
  void replay_memory(const std::vector<Candidate>& round);

  const Space& space_;
  double margin_;
  Workers workers_;
  Tree tree_;
  std::map<Node, Evaluation> evaluations_;
  std::atomic<int64_t> passed_over_ = 0;  ///< plans that next_level() compiled and found too large
};

}  // namespace shardlab::search
