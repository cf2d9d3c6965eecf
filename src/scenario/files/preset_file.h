// Cards and framework profiles: a preset or a user's file, which may be `from` another.
#pragma once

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

}  // namespace shardlab
