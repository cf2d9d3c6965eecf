#pragma once

#include <boost/algorithm/string/replace.hpp>
#include <string>

namespace shardlab {

/// A path as the value of `--set`, which takes one that opens with a bracket or a quote for YAML.
inline std::string quoted_setting(const std::string& path) {
  return "'" + boost::replace_all_copy(path, "'", "''") + "'";
}

}  // namespace shardlab
