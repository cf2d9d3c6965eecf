// The files of configs/, compiled into the binary.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardlab {

struct ShippedFile {
  std::string_view path;  ///< such as "cards/a100-80g.yaml"
  std::string_view text;
};

const std::vector<ShippedFile>& shipped_files();

/// The names of the YAML files in a folder such as "cards", sorted, without the extension.
std::vector<std::string> shipped_names(std::string_view folder);

/// The file of that name, in any letter case.
std::optional<ShippedFile> find_shipped(std::string_view folder, std::string_view name);

}  // namespace shardlab
