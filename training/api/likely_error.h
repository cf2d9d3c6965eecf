#pragma once

#include <string_view>

#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab {

/// `record` is the text of configs/accuracy.json. Nothing if it has no runs of that framework on that card.
std::optional<LikelyError> likely_error(std::string_view record, const std::string& card, const std::string& framework);

/// From the shipped record, which has no run with frozen weights, ragged batches or a vision tower.
std::optional<LikelyError> likely_error(const Scenario& scenario);

/// Whether the shipped record has runs of that framework on any card. Its speeds are otherwise assumed.
bool has_measured_runs(const std::string& framework);

}  // namespace shardlab
