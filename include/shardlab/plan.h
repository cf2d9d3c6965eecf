// All that `shardlab plan` does: searches on one cluster or several, and the winner as a launch file.
#pragma once

#include "shardlab/import.h"
#include "shardlab/search.h"

namespace shardlab {

struct PlanRequest {
  std::vector<std::string> sources;  ///< as Job::load() takes them, as are the overrides
  std::vector<std::string> overrides;
  SearchOptions search;
  bool fewest_cards = false;
  std::vector<std::string> compare;  ///< cards to search on. A framework gives way to its counterpart on each
  std::vector<int> sweep;            ///< counts of cards to search on
  int plans_each = 1;                ///< in place of `search.plans`, where those two ask for several searches
  std::optional<std::string> from;   ///< the card on which the sources' job runs today
  std::optional<std::string> emit;   ///< a format of emit_job(). Only plans that it can express count
  /// Called with the job of each search, once all are loaded and before the first is searched.
  std::function<void(const std::vector<Job>&)> on_start;
};

struct PlanResult {
  std::vector<SearchResult> searches;  ///< one for each card and count
  std::optional<PlannedJob> today;     ///< the job on the card that it comes from
  bool fewest_cards = false;
  std::optional<JobFile> emitted;  ///< the winner, if a plan fits

  [[nodiscard]] bool has_winner() const;
  /// The plan that fits and trains the most tokens a second, or else the nearest miss.
  [[nodiscard]] const PlannedJob& best() const;
};

/// Throws InputError, also where no search has a valid plan.
PlanResult plan_job(const PlanRequest& request);

}  // namespace shardlab
