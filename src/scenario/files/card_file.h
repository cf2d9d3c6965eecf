#pragma once

#include <string>

#include "hardware/card.h"

namespace shardlab {

struct Setting;

/// A preset in any letter case, or a card file in YAML. Refuses anything else.
CardSpec load_card(const Setting& name_or_path);
CardSpec load_card(const std::string& name_or_path);

}  // namespace shardlab
