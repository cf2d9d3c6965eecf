// A card or profile file as text, so that a figure can be traced to its line and rewritten there.
#pragma once

#include <optional>

#include "io/document.h"

namespace shardlab::calibrate {

struct ConfigFile {
  std::string folder;  ///< "cards" or "frameworks"
  std::string source;  ///< a preset's name, or a file's absolute path
  std::string text;

  [[nodiscard]] bool is_preset() const { return !std::filesystem::path(source).is_absolute(); }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] Value document() const;

  /// A key is a path with dots, such as "card_links.0.rate".
  [[nodiscard]] std::optional<Value> find(const std::string& key) const;
  /// Keeps the line's comment, in its column.
  void set(const std::string& key, const std::string& value);
};

/// The file, then the one that it is `from`, and so on. The scenario's loader must have accepted it.
std::vector<ConfigFile> with_bases(const std::string& folder, const std::string& source);

/// A preset's name as it is shipped, or else the absolute path of a file in `directory`.
std::string source_of(const std::string& folder, const std::string& name_or_path,
                      const std::filesystem::path& directory);

/// The shipped file that records, for each preset, what its fitted figures were before any fit.
ConfigFile starting_values();
/// What that file records for a preset's key, or else what `file` itself states.
std::optional<Value> starting_value(const ConfigFile& file, const std::string& key);

}  // namespace shardlab::calibrate
