#pragma once

#include <algorithm>
#include <optional>
#include <string>

namespace shardlab {

/// Each rule is whether it is broken, and the phrase that says so. Gives the phrase of the first that is.
inline std::optional<std::string> first_broken(std::initializer_list<std::pair<bool, const char*>> rules) {
  const auto* const broken = std::ranges::find(rules, true, &std::pair<bool, const char*>::first);
  return broken == rules.end() ? std::nullopt : std::optional<std::string>(broken->second);
}

}  // namespace shardlab
