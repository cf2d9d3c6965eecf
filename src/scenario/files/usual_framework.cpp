#include "scenario/files/usual_framework.h"

#include <map>
#include <mutex>

#include "core/shipped.h"
#include "scenario/files/profile_file.h"
#include "scenario/rules/launches.h"

namespace shardlab {
namespace {

std::string vendors_framework(const Scenario& scenario) { return scenario.cluster.ascend ? "mindspeed" : "megatron"; }

}  // namespace

/// Each is read once, since a search asks for every plan, and only if it is asked for, since an estimate needs few.
const Framework& shipped_framework(const std::string& name) {
  using Entry = std::pair<std::once_flag, Framework>;
  static std::map<std::string, Entry> all = [] {
    std::map<std::string, Entry> unread;
    for (const std::string& each : shipped_names("frameworks")) unread[each];
    return unread;
  }();
  Entry& entry = all.at(name);
  std::call_once(entry.first, [&] { entry.second = read_framework({{.kind = Value::Kind::scalar, .scalar = name}}); });
  return entry.second;
}

Names usual_frameworks(const Scenario& scenario) {
  return scenario.train.lora ? Names{"transformers"} : Names{vendors_framework(scenario), "deepspeed"};
}

Names fallback_frameworks(const Scenario& scenario) {
  return {scenario.train.lora ? vendors_framework(scenario) : "transformers"};
}

std::string usual_framework(const Scenario& scenario) {
  const Names usual = usual_frameworks(scenario);
  for (const Names& profiles : {usual, fallback_frameworks(scenario)}) {
    for (const std::string& profile : profiles) {
      if (!launch_obstacle(scenario, shipped_framework(profile).launches)) return profile;
    }
  }
  return scenario.plan.zero >= 2 ? usual.back() : usual.front();
}

bool are_unrelated(const Framework& one, const Framework& other) {
  return one.family != other.family && one.family != FrameworkFamily::none && other.family != FrameworkFamily::none;
}

std::string framework_for_card(const Framework& framework, bool ascend) {
  const std::string& counterpart = ascend ? framework.on_ascend : framework.off_ascend;
  return counterpart.empty() ? framework.name : counterpart;
}

}  // namespace shardlab
