#pragma once

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace shardlab {

/// What `function`, which may be a pointer to a member, gives for each of the items.
template <typename Items, typename Function>
auto mapped(const Items& items, const Function& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *items.begin()))>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(std::invoke(function, item));
  return results;
}

template <typename T>
std::vector<T> chained(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The shortest start of the items that gives them all when it is repeated.
template <typename T>
std::vector<T> shortest_period(const std::vector<T>& items) {
  for (std::ptrdiff_t period = 1; period < std::ssize(items); ++period) {
    const auto next = items.begin() + period;
    if (std::equal(next, items.end(), items.begin())) return {items.begin(), next};
  }
  return items;
}

/// Cuts at each of the separators, and keeps empty parts.
inline std::vector<std::string> split(const std::string& text, const char* separators) {
  std::vector<std::string> parts;
  boost::split(parts, text, boost::is_any_of(separators));
  return parts;
}

/// At most `most` indices below `count`, the first and the last among them.
inline std::vector<std::int64_t> evenly_spaced(std::int64_t count, std::int64_t most) {
  std::vector<std::int64_t> indices(std::min(count, most));
  for (std::int64_t at = 1; at < std::ssize(indices); ++at) indices[at] = at * (count - 1) / (std::ssize(indices) - 1);
  return indices;
}

}  // namespace shardlab
