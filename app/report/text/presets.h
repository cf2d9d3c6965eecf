#pragma once

#include <string>
#include <vector>

namespace shardlab::report {

struct Preset {
  std::string name;
  std::string description;
};

struct PresetGroup {
  std::string kind;  ///< a folder of configs/, such as "cards"
  std::vector<Preset> presets;
};

PresetGroup shipped_presets(const std::string& kind);

std::string presets_text(const std::vector<PresetGroup>& groups);

}  // namespace shardlab::report
