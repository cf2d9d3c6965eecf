// Refuses an answer that a setting which is not modelled could change, unless the user has accepted that.
#pragma once

#include "scenario/document.h"
#include "scenario/unmodelled.h"

namespace shardlab {

/// Marks the settings that --ignore names, and refuses those of another job that it does not. Gives a note for each
/// name that matches none.
Names settle_ignored(std::vector<Unmodelled>& settings, const Names& ignored);

/// The settings, not ignored, that could together carry the peak across the budget.
std::vector<Unmodelled> could_flip_verdict(const std::vector<Unmodelled>& settings, bool fits, int64_t peak_bytes,
                                           int64_t budget_bytes);

/// Refuses the job if there are any such.
void require_sure_verdict(const std::vector<Unmodelled>& settings, bool fits, int64_t peak_bytes, int64_t budget_bytes);

/// The `unmodelled` list of a printed scenario.
std::vector<Unmodelled> read_unmodelled(const Value& list);

}  // namespace shardlab
