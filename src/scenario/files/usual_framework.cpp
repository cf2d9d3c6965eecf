#include "scenario/files/usual_framework.h"

#include <map>

#include "scenario/files/profile_file.h"
#include "scenario/rules/launches.h"

namespace shardlab {
namespace {

constexpr const char* kMegatron = "megatron";
constexpr const char* kMindSpeed = "mindspeed";
constexpr const char* kDeepSpeed = "deepspeed";
constexpr const char* kTransformers = "transformers";

std::string vendors_framework(const Scenario& scenario) { return scenario.cluster.ascend ? kMindSpeed : kMegatron; }

/// Read once, since a search asks for every plan.
const Launches& launches_of(const std::string& profile) {
  static const std::map<std::string, Launches> all = [] {
    std::map<std::string, Launches> read;
    for (const char* name : {kMegatron, kMindSpeed, kDeepSpeed, kTransformers}) {
      Settings settings;
      settings.add_override(std::string("plan.framework=") + name);
      read[name] = read_profile(settings).launches;
    }
    return read;
  }();
  return all.at(profile);
}

}  // namespace

Names usual_frameworks(const Scenario& scenario) {
  return scenario.train.lora ? Names{kTransformers} : Names{vendors_framework(scenario), kDeepSpeed};
}

Names fallback_frameworks(const Scenario& scenario) {
  return {scenario.train.lora ? vendors_framework(scenario) : kTransformers};
}

std::string usual_framework(const Scenario& scenario) {
  const Names usual = usual_frameworks(scenario);
  for (const Names& profiles : {usual, fallback_frameworks(scenario)}) {
    for (const std::string& profile : profiles) {
      if (!launch_obstacle(scenario, launches_of(profile))) return profile;
    }
  }
  return scenario.plan.zero >= 2 ? usual.back() : usual.front();
}

bool are_unrelated(const std::string& profile, const std::string& other) {
  const auto is_trainers = [](const std::string& name) { return name == kDeepSpeed || name == kTransformers; };
  const auto is_megatrons = [](const std::string& name) {
    return name == kMegatron || name == kMindSpeed || name == "megatron-legacy";
  };
  return (is_trainers(profile) && is_megatrons(other)) || (is_megatrons(profile) && is_trainers(other));
}

std::string framework_for_card(const std::string& profile, bool ascend) {
  if (ascend) return profile == kMegatron || profile == "megatron-legacy" ? kMindSpeed : profile;
  return profile == kMindSpeed || profile == "mindformers" ? kMegatron : profile;
}

}  // namespace shardlab
