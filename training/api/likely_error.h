#pragma once

#include <string_view>

#include "shardlab/results.h"

namespace shardlab {

/// `record` is the text of configs/accuracy.json. Nothing if it has no runs of that framework on that card.
std::optional<LikelyError> likely_error(std::string_view record, const std::string& card, const std::string& framework);

/// From the shipped record.
std::optional<LikelyError> likely_error(const std::string& card, const std::string& framework);

}  // namespace shardlab
