#include "frameworks/remarks.h"

#include <algorithm>

#include "scenario/keys/written.h"

namespace shardlab::emitting {
namespace {

bool is_carried_if_written(const std::string& key) {
  static const Names prefixes = {"profile.",
                                 "load.",
                                 "train.lora",
                                 "train.freeze",
                                 "train.lengths",
                                 "train.batching",
                                 "train.pad_multiple",
                                 "train.prompt_share",
                                 "train.tiles",
                                 "cluster.host_memory",
                                 "plan.recompute_vision",
                                 "plan.software_year"};
  return std::ranges::any_of(prefixes, [&](const std::string& prefix) { return key.starts_with(prefix); });
}

}  // namespace

std::vector<WrittenKey> remarks(const Scenario& scenario, const std::string& implied_profile, const Names& always,
                                const Names& expressed) {
  std::vector<WrittenKey> keys;
  for (const Key& key : scenario_keys()) {
    const auto written = std::ranges::find(scenario.written, key.path, &WrittenKey::key);
    const bool is_written = written != scenario.written.end();
    const bool names_file = is_written && written->json.starts_with("\"/");
    const bool is_carried =
        std::ranges::count(always, key.path) > 0 ||
        (key.path == "plan.framework" && (names_file || scenario.framework.name != implied_profile)) ||
        (key.path == "plan.expert_skew" && scenario.plan.expert_skew != 1) ||
        (is_carried_if_written(key.path) && is_written && std::ranges::count(expressed, key.path) == 0);
    if (!is_carried || !key.applies_to(scenario)) continue;
    const std::string json = names_file ? written->json : json_of(key, scenario);
    if (!json.empty()) keys.push_back({key.path, json});
  }
  return keys;
}

}  // namespace shardlab::emitting
