#include "core/shipped.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <filesystem>

namespace shardlab {

std::vector<std::string> shipped_names(std::string_view folder) {
  std::vector<std::string> names;
  for (const ShippedFile& file : shipped_files()) {
    const std::filesystem::path path(file.path);
    if (path.parent_path() == folder && path.extension() == ".yaml") names.push_back(path.stem());
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::optional<ShippedFile> find_shipped(std::string_view folder, std::string_view name) {
  const std::string path = fmt::format("{}/{}.yaml", folder, name);
  for (const ShippedFile& file : shipped_files()) {
    if (boost::iequals(file.path, path)) return file;
  }
  return std::nullopt;
}

}  // namespace shardlab
