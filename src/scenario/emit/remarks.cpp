#include "scenario/emit/remarks.h"

#include <algorithm>

#include "scenario/written.h"

namespace shardlab::emitting {

std::vector<WrittenKey> remarks(const Scenario& scenario, const std::string& implied_profile, const Names& always,
                                const Names& expressed) {
  std::vector<WrittenKey> keys;
  for (const Key& key : scenario_keys()) {
    const auto written = std::ranges::find(scenario.written, key.path, &WrittenKey::key);
    const bool is_written = written != scenario.written.end();
    if (key.path == "plan.framework" && is_written && written->json.starts_with("\"/")) {
      keys.push_back(*written);
      continue;
    }
    const bool is_carried =
        std::ranges::count(always, key.path) > 0 ||
        (key.path == "plan.framework" && scenario.framework.name != implied_profile) ||
        (key.path == "plan.expert_skew" && scenario.plan.expert_skew != 1) ||
        (key.path.starts_with("profile.") && is_written && std::ranges::count(expressed, key.path) == 0);
    const std::string json = is_carried && key.applies_to(scenario) ? json_of(key, scenario) : "";
    if (!json.empty()) keys.push_back({key.path, json});
  }
  return keys;
}

}  // namespace shardlab::emitting
