#pragma once

#include <optional>

#include <string>

#include "hardware/card.h"

namespace shardlab {

struct Setting;

/// A preset in any letter case, or a card file in YAML. Refuses anything else.
CardSpec load_card(const Setting& name_or_path, std::optional<int> software_year = {});
CardSpec load_card(const std::string& name_or_path, std::optional<int> software_year = {});

}  // namespace shardlab
