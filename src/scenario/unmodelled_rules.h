// Refuses an answer that a setting which is not modelled could change, unless the user has accepted that.
#pragma once

#include "scenario/document.h"
#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab {

/// Marks the settings that --ignore names, and refuses those of another job that it does not. Gives a note for each
/// name that matches none.
Names settle_ignored(std::vector<Unmodelled>& settings, const Names& ignored);

/// The settings, not ignored, that could together carry the peak across the budget.
std::vector<Unmodelled> could_flip_verdict(const Scenario& scenario, const Estimate& estimate);

/// Refuses the job if there are any such. "Fits up to N tokens" holds whatever else saves memory.
void require_sure_verdict(const Scenario& scenario, const Estimate& estimate);

/// The `unmodelled` list of a printed scenario.
std::vector<Unmodelled> read_unmodelled(const Value& list);

}  // namespace shardlab
