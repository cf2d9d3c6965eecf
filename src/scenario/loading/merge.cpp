#include "scenario/loading/merge.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "scenario/files/model_source.h"
#include "scenario/keys/keys.h"
#include "scenario/loading/unknown.h"
#include "scenario/rules/unmodelled_rules.h"

namespace shardlab {
namespace {

constexpr std::string_view kIgnorePrefix = "ignore=";

/// The value in one spelling, so that 5e8 equals 500000000.
std::string canonical(KeyName key, const Setting& setting) {
  if (KeyPatterns("model.from plan.framework cluster.network_per_node").contains(key))
    return boost::to_lower_copy(setting.shown());
  Scenario scratch;
  key_at(key).field.set(scratch, setting);
  return key_at(key).field.show(scratch);
}

[[noreturn]] void refuse_both(const std::string& key, const Value& first, const Value& second) {
  refuse("the files disagree on {0}: {1} gives {2}, but {3} gives {4}; change one, or choose with --set {0}=VALUE", key,
         first.place(), first.shown(), second.place(), second.shown());
}

/// Written values come first, then those that cannot be known, then defaults: a script's before those of the config
/// that it launches with.
int precedence(const Claim& claim, const FileClaims& file) {
  if (claim.basis == Basis::by_default) return file.name.empty() ? 3 : 2;
  return is_unknown(claim.setting.scalar) ? 1 : 0;
}

void add_claim(MergedFiles& merged, const Claim& claim) {
  if (claim.derive) return merged.derived.push_back(claim);
  const Setting* earlier = merged.settings.find(claim.key);
  if (earlier == nullptr) {
    if (claim.basis == Basis::by_default) merged.defaults.insert(claim.key);
    return merged.settings.put(claim.key, claim.setting);
  }
  if (claim.basis == Basis::by_default || is_unknown(claim.setting.scalar)) return;
  if (!merged.overridden.contains(claim.key) && canonical(claim.key, *earlier) != canonical(claim.key, claim.setting)) {
    refuse_both(claim.key, *earlier, claim.setting);
  }
  if (claim.setting.layer > earlier->layer) merged.settings.put(claim.key, claim.setting);
}

/// `underived` has the value that the key returns to under a plan for which the claim gives none.
PlanFollower follower_of(const Claim& claim, const Scenario& underived) {
  const Key* key = &key_at(claim.key);
  return {claim.key, [=, otherwise = key->field.show(underived)](Scenario& scenario) {
            const std::string value = claim.derive(scenario);
            key->field.set(scenario, {Claims::with_text(claim.setting, value.empty() ? otherwise : value)});
          }};
}

}  // namespace

MergedFiles merge(const std::vector<FileClaims>& files, const Names& overrides) {
  MergedFiles merged{.origin = files.empty() ? "scenario" : files.front().origin};
  for (const std::string& assignment : overrides) {
    merged.overridden.insert(boost::to_lower_copy(boost::trim_copy(assignment.substr(0, assignment.find('=')))));
  }
  for (int rank = 0; rank < 4; ++rank) {
    for (const FileClaims& file : files) {
      for (const Claim& claim : file.claims.claims) {
        if (precedence(claim, file) == rank) add_claim(merged, claim);
      }
    }
  }
  for (const FileClaims& file : files) {
    if (merged.name.empty()) merged.name = file.name;
    merged.notes.insert(merged.notes.end(), file.claims.notes.begin(), file.claims.notes.end());
    std::ranges::copy(file.claims.unmodelled, std::back_inserter(merged.unmodelled));
    merged.switches.insert(file.claims.switches.begin(), file.claims.switches.end());
    merged.sizings.insert(file.claims.sizings.begin(), file.claims.sizings.end());
  }
  if (const Setting* own = merged.settings.find("plan.framework")) merged.own_framework = *own;
  Names ignored;
  for (const std::string& assignment : overrides) {
    if (assignment.starts_with(kIgnorePrefix)) {
      ignored.push_back(assignment.substr(kIgnorePrefix.size()));
    } else if (assignment.starts_with(kNodesPrefix)) {
      merged.nodes = {Claims::with_text({.origin = "--nodes"}, assignment.substr(kNodesPrefix.size()))};
    } else {
      merged.settings.add_override(assignment);
    }
  }
  std::ranges::copy(settle_ignored(merged.unmodelled, ignored), std::back_inserter(merged.notes));
  return merged;
}

void settle_model(MergedFiles& merged, const Settings& shape, const Scenario& described) {
  const Setting& from = *merged.settings.find("model.from");
  const bool replaces = from.layer == Layer::command_line && find_model_preset(from);
  for (const auto& [path, setting] : shape.all()) {
    if (merged.defaults.contains(path) || is_unknown(setting.scalar)) continue;
    const std::string theirs = key_at(path).field.show(described);
    if (theirs == canonical(path, setting)) continue;
    if (replaces) {
      return merged.notes.push_back(fmt::format("--model {} replaces the model of {}, whose {} is {}", from.shown(),
                                                printable(setting.origin), path, setting.shown()));
    }
    refuse_both(path, setting, Claims::with_text({.origin = from.text()}, theirs.empty() ? "none" : theirs));
  }
}

void settle_unknowns(MergedFiles& merged) {
  const Settings settings = merged.settings;
  for (const auto& [key, setting] : settings.all()) {
    if (!is_unknown(setting.scalar)) continue;
    if (!key.starts_with("train.") || key == "train.seq" || key == "train.global_batch") ask_for(setting, key);
    merged.notes.push_back(fmt::format("{} takes its default, since {} depends on {}", key, setting.place(),
                                       unknown_name(setting.scalar)));
    merged.settings.erase(key);
  }
}

void settle_derived(MergedFiles& merged, Scenario scenario) {
  // The cards decide the batch, and the batch the steps.
  std::ranges::stable_partition(merged.derived, [](const Claim& claim) { return claim.key == "cluster.cards"; });
  for (const Claim& claim : merged.derived) {
    const Setting* earlier = merged.settings.find(claim.key);
    if (merged.overridden.contains(claim.key) || (earlier != nullptr && earlier->layer == Layer::command_line))
      continue;
    const bool is_open = earlier == nullptr || earlier->layer < Layer::imported_file ||
                         (claim.basis == Basis::written && merged.defaults.contains(claim.key));
    if (!is_open && claim.basis == Basis::by_default) continue;
    if (claim.follows_plan) merged.plan_followers.push_back(follower_of(claim, scenario));
    const std::string value = claim.derive(scenario);
    if (value.empty() && !claim.if_idle.empty()) merged.notes.push_back(claim.if_idle);
    if (value.empty()) continue;
    const Setting setting{Claims::with_text(claim.setting, value), Layer::imported_file};
    if (!is_open) {
      // Once an option changes the count of replicas, the files' batch sizes need no longer agree.
      const bool is_moved = std::ranges::any_of(KeyNames{"cluster.cards", "plan.tp", "plan.pp", "plan.cp"},
                                                [&](KeyName key) { return merged.overridden.contains(key); });
      if (!is_moved && canonical(claim.key, *earlier) != canonical(claim.key, setting)) {
        refuse_both(claim.key, *earlier, setting);
      }
      continue;
    }
    if (claim.basis == Basis::by_default) merged.defaults.insert(claim.key);
    merged.settings.put(claim.key, setting);
    key_at(claim.key).field.set(scenario, setting);
  }
}

}  // namespace shardlab
