// Best-first branch and bound. A candidate waits in one queue under the best figure known for it: its frame's bound,
// then its own, then its real step time. Its memory is replayed only once nothing left could be faster.
#pragma once

#include <functional>
#include <limits>

#include "training/predict/workers.h"
#include "training/search/bounds.h"
#include "training/search/space.h"

namespace shardlab::search {

/// A plan must be this much faster for each feature that it adds.
inline constexpr double kPriceOfFeature = 2e-4;

inline double score_of(const Plan& plan, double step_s) { return step_s * (1 + kPriceOfFeature * complexity(plan)); }

/// Whether it fits, and leaves that share of its budget free.
bool leaves_margin(const Estimate& estimate, double margin);

struct Found {
  Plan plan;
  Estimate estimate;
};

struct Query {
  int count = 1;  ///< of plans, no two of which share a layout
  bool offloading = false;
  int64_t most_allocated_bytes = std::numeric_limits<int64_t>::max();
};

class Planner {
 public:
  /// No result depends on the number of threads, which is one a core if zero. The space must outlive the planner.
  Planner(const Space& space, double margin, int threads);

  /// Fastest first. What one query has learnt, the next does not work out again.
  std::vector<Found> fastest(const Query& query);
  /// Of the plans with the lowest bounds on memory, the one that allocates least. Nothing if no plan is valid.
  std::optional<Found> smallest();

  /// Calls visit(plan, bound on its step time, bound on its memory) for every plan of the space, with no pruning.
  void for_each_plan(bool offloading, const std::function<void(const Plan&, double, int64_t)>& visit);

  /// Plans that were bounded one by one or as a whole frame, and those that were compiled.
  [[nodiscard]] int64_t considered() const;
  [[nodiscard]] int64_t evaluated() const { return std::ssize(trials_); }

 private:
  /// The plans of a frame that differ only in their rung.
  struct Branch {
    const Pipeline* pipeline = nullptr;
    const Bounds* bounds = nullptr;
    const Ladder* ladder = nullptr;
    Sharding sharding;
    const PassCosts* passes = nullptr;
    const StateCosts* state = nullptr;
  };

  struct Shape {
    Pipeline pipeline;
    Bounds bounds;
    std::array<std::vector<Ladder>, 2> ladders;  ///< by [offloads activations]
  };

  struct Frame {
    Plan plan;
    double least_s = 0;
    std::vector<Shape> shapes;
    std::vector<Branch> branches;                    ///< those that offload come last
    std::array<std::optional<int>, 2> branch_count;  ///< by [offloading], once they are listed
  };

  struct Candidate {
    double score = 0;
    int frame = 0;
    int branch = -1;  ///< negative for the whole frame
    int rung = 0;
    bool timed = false;

    [[nodiscard]] std::array<int, 3> id() const { return {frame, branch, rung}; }
    bool operator>(const Candidate& other) const { return std::pair(score, id()) > std::pair(other.score, other.id()); }
  };

  /// What the real program has shown so far.
  struct Trial {
    int64_t allocated_bytes = -1;
    std::optional<double> step_s;
    bool too_large = false;
    std::optional<Estimate> estimate;
  };

  using Layout = std::array<int, 4>;

  int list_branches(Frame& frame, bool offloading);
  [[nodiscard]] Plan plan_of(const Candidate& candidate) const;
  [[nodiscard]] Layout layout_of(const Candidate& candidate) const;
  /// Adds the first rung, from this one on, that its bound lets fit.
  void climb(Candidate from, const Query& query, std::vector<Candidate>& next) const;
  /// What takes the candidate's place in the queue. Nothing, for one that is replayed, if it is accepted.
  std::vector<Candidate> advance(Candidate candidate, Trial* trial, const Query& query);
  void time(const Scenario& scenario, Trial& trial, const Query& query) const;
  void replay(const std::vector<Candidate>& round);

  const Space& space_;
  double margin_;
  Probes probes_;
  std::vector<Frame> frames_;
  bool has_one_layout_ = true;
  std::map<std::array<int, 3>, Trial> trials_;
  Workers workers_;
};

}  // namespace shardlab::search
