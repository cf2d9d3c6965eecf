// Cards and framework profiles: a preset or a user's file, which may be `from` another.
#pragma once

#include <optional>

#include "scenario/keys/settings.h"

namespace shardlab {

struct PresetFile {
  Value document;
  std::string name;
  std::filesystem::path folder;  ///< that paths in it are relative to
  bool is_preset = false;
};

/// The named file, then the one that it is `from`, and so on. `kind` is "card" or "framework".
std::vector<PresetFile> open_chain(const Setting& name, const std::string& kind);

inline constexpr int kEarliestYear = 2018;
inline constexpr int kLatestYear = 2100;

/// The entries of a document's `years` that hold in that year: each does up to and including its `until`. The earliest
/// comes first, and wins. With no year, none holds.
std::vector<const Value*> entries_for_year(const Value& document, std::optional<int> year);

/// configs/rules/names.yaml.
const Value& other_names();
/// The preset for a name on the rack, such as "Atlas 800T A2". Any other name stays as it is.
std::string card_named(const Setting& name);

}  // namespace shardlab
