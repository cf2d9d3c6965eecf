// Refuses an answer that a setting which is not modelled could change, unless the user has accepted that.
#pragma once

#include "io/document.h"
#include "scenario/unmodelled.h"

namespace shardlab {

/// Marks the settings that --ignore names, and refuses those of another job that it does not. Gives a note for each
/// name that matches none.
Names settle_ignored(std::vector<Unmodelled>& settings, const Names& ignored);

/// Names each, what follows from leaving them out, and the options that accept that.
[[noreturn]] void refuse_settings(const std::vector<Unmodelled>& settings, const std::string& consequence);

/// The `unmodelled` list of a printed scenario.
std::vector<Unmodelled> read_unmodelled(const Value& list);

}  // namespace shardlab
