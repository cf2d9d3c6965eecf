// What `plan` prints.
#pragma once

#include "frameworks/emit.h"
#include "shardlab/search.h"

namespace shardlab::report {

struct PlanReport {
  std::vector<SearchResult> searches;  ///< one for each card and count
  std::optional<PlannedJob> today;     ///< the job on the card that it comes from
  bool fewest_cards = false;
  std::optional<Emitted> emitted;
};

std::string plan_text(const PlanReport& report);
std::string plan_json(const PlanReport& report);

/// For a job that does not fit as it is emulated: "Does not fit", or as much as is sure.
std::string misfit_of(const PlannedJob& planned);

/// "mindspeed: tp 8 sp, pp 4, dp 2, ZeRO-1, micro-batch 1"
std::string plan_summary(const Scenario& scenario);

/// A sentence for a winner whose framework has assumed speeds, where a rival's are fitted. Otherwise empty.
std::string unproven_lead(const SearchResult& result);

/// Why the second plan is slower than the first, as a sentence.
std::string why_slower(const Estimate& winner, const Estimate& other);

}  // namespace shardlab::report
