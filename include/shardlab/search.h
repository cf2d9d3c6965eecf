// The fastest plans for a job. docs/reference/plan-space.md describes the space that is searched.
#pragma once

#include "shardlab/job.h"

namespace shardlab {

struct SearchOptions {
  std::vector<std::string> keep;  ///< keys, such as "tp", to hold at their imported or default values
  std::vector<std::string> free;  ///< keys to search although the scenario sets them
  double margin = 0.05;           ///< the share of a card's budget that a plan must leave unreserved
  int plans = 5;
  bool trade_off = true;  ///< whether to find the Pareto front of time against memory
  std::string format;     ///< "megatron", "mindspeed" or "deepspeed": only plans that it can express count
  int threads = 0;        ///< 0 is one for each core. No result depends on it
};

struct PlannedJob {
  Job job;
  Estimate estimate;  ///< what job.estimate() gives, but for remedies
};

struct SearchResult {
  Job request;                          ///< as it was loaded; its own plan need not be valid
  std::vector<std::string> held;        ///< the keys that were not searched
  std::vector<std::string> frameworks;  ///< that were searched: the one that is named, or else the job's usual ones
  double margin = 0;
  std::int64_t considered = 0;  ///< plans whose time and memory were bounded
  std::int64_t evaluated = 0;   ///< those of them that were compiled

  std::vector<PlannedJob> plans;           ///< fastest first, each the best of its layout and framework
  std::vector<PlannedJob> front;           ///< from the winner on, each slower and smaller than the one before
  std::optional<PlannedJob> baseline;      ///< the imported plan, where there is one and it is valid on these cards
  std::optional<PlannedJob> nearest_miss;  ///< where nothing fits
  std::string obstacle;                    ///< where no plan is even valid: why not
  std::optional<PlannedJob> packed;        ///< the best with packed samples, where that trains on more tokens a second

  /// Plans within this share of the winner's step time tie with it: its likely error.
  [[nodiscard]] double tie_share() const;
  [[nodiscard]] bool ties(const PlannedJob& plan) const;
};

/// Takes what Job::load() does, and searches the keys of `plan` that are not set. Throws InputError.
SearchResult search_plans(const std::vector<std::string>& sources, const std::vector<std::string>& overrides = {},
                          const SearchOptions& options = {});

/// The search on the fewest cards on which a plan fits, or else the last that had a valid plan.
SearchResult search_fewest_cards(const std::vector<std::string>& sources,
                                 const std::vector<std::string>& overrides = {}, const SearchOptions& options = {});

}  // namespace shardlab
