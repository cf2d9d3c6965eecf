#include "frameworks/merge.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "frameworks/deepspeed/import.h"
#include "frameworks/shell/unknown.h"
#include "scenario/files/model_source.h"
#include "scenario/keys/keys.h"
#include "scenario/rules/unmodelled_rules.h"

namespace shardlab::import {
namespace {

constexpr std::string_view kScriptPrefix = "script.";
constexpr std::string_view kIgnorePrefix = "ignore=";

const Key* key_at(const std::string& path) {
  const auto key = std::ranges::find(scenario_keys(), path, &Key::path);
  return key == scenario_keys().end() ? nullptr : &*key;
}

/// The value in one spelling, so that 5e8 equals 500000000.
std::string meaning(const std::string& path, const Setting& setting) {
  const Key* key = key_at(path);
  if (key == nullptr || path == "model.from" || path == "plan.framework" || path == "cluster.network_per_node") {
    return boost::to_lower_copy(setting.shown());
  }
  Scenario scratch;
  key->field.set(scratch, setting);
  return key->field.show(scratch);
}

[[noreturn]] void refuse_both(const std::string& key, const Value& first, const Value& second) {
  refuse("the files disagree on {0}: {1} gives {2}, but {3} gives {4}; change one, or choose with --set {0}=VALUE", key,
         first.place(), first.shown(), second.place(), second.shown());
}

/// Written values come first, then those that cannot be known, then defaults: a script's before those of the config
/// that it launches with.
int precedence(const Claim& claim, const Source& source) {
  if (claim.basis == Basis::by_default) return source.name.empty() ? 3 : 2;
  return is_unknown(claim.setting.scalar) ? 1 : 0;
}

void add_claim(Merged& merged, const Claim& claim) {
  if (claim.derive) return merged.derived.push_back(claim);
  const Setting* earlier = merged.settings.find(claim.key);
  if (earlier == nullptr) {
    if (claim.basis == Basis::by_default) merged.defaults.insert(claim.key);
    return merged.settings.put(claim.key, claim.setting);
  }
  if (claim.basis == Basis::by_default || is_unknown(claim.setting.scalar)) return;
  if (!merged.overridden.contains(claim.key) && meaning(claim.key, *earlier) != meaning(claim.key, claim.setting)) {
    refuse_both(claim.key, *earlier, claim.setting);
  }
  if (claim.setting.layer > earlier->layer) merged.settings.put(claim.key, claim.setting);
}

bool is_script_variable(const std::string& assignment) {
  return assignment.starts_with(kScriptPrefix) && assignment.find('=') != std::string::npos;
}

/// `underived` has the value that holds when the claim is withdrawn.
PlanFollower follower_of(const Claim& claim, const Scenario& underived) {
  const Key* key = key_at(claim.key);
  return {claim.key, [=, otherwise = key->field.show(underived)](Scenario& scenario) {
            const std::string value = claim.derive(scenario);
            key->field.set(scenario, {Claims::with_text(claim.setting, value.empty() ? otherwise : value)});
          }};
}

/// What a Trainer job leaves open, unless an option or another file has given it.
void check_trainer(Merged& merged) {
  const Setting* model = merged.settings.find("model.from");
  if (model != nullptr && is_unknown(model->scalar)) ask_for(*model, "model.from");
}

}  // namespace

ScriptVariables script_variables(const Names& overrides) {
  ScriptVariables given;
  for (const std::string& assignment : overrides) {
    if (!is_script_variable(assignment)) continue;
    const std::size_t equals = assignment.find('=');
    given[assignment.substr(kScriptPrefix.size(), equals - kScriptPrefix.size())] = assignment.substr(equals + 1);
  }
  return given;
}

std::vector<Source> read_sources(const Names& operands, const Names& overrides) {
  const ScriptVariables given = script_variables(overrides);
  std::vector<Source> sources;
  for (const std::string& operand : operands) sources.push_back(read_source(operand, given));
  for (const auto& variable : given) {
    const auto uses = [&](const Source& source) { return source.script_words.contains(variable.first); };
    if (std::ranges::any_of(sources, uses)) continue;
    refuse("--set script.{0}: no launch script among the files mentions {0}", printable(variable.first));
  }
  return sources;
}

Merged merge(const std::vector<Source>& sources, const Names& overrides) {
  Merged merged{.origin = sources.empty() ? "scenario" : sources.front().origin};
  for (const std::string& assignment : overrides) {
    merged.overridden.insert(boost::to_lower_copy(boost::trim_copy(assignment.substr(0, assignment.find('=')))));
  }
  for (int rank = 0; rank < 4; ++rank) {
    for (const Source& source : sources) {
      for (const Claim& claim : source.claims.claims) {
        if (precedence(claim, source) == rank) add_claim(merged, claim);
      }
    }
  }
  for (const Source& source : sources) {
    if (merged.name.empty()) merged.name = source.name;
    merged.notes.insert(merged.notes.end(), source.claims.notes.begin(), source.claims.notes.end());
    std::ranges::copy(source.claims.unmodelled, std::back_inserter(merged.unmodelled));
    merged.switches.insert(source.claims.switches.begin(), source.claims.switches.end());
  }
  if (const Setting* own = merged.settings.find("plan.framework")) merged.own_framework = own->scalar;
  Names ignored;
  for (const std::string& assignment : overrides) {
    if (assignment.starts_with(kIgnorePrefix)) {
      ignored.push_back(assignment.substr(kIgnorePrefix.size()));
    } else {
      merged.settings.add_override(assignment);
    }
  }
  std::ranges::copy(settle_ignored(merged.unmodelled, ignored), std::back_inserter(merged.notes));
  return merged;
}

Merged merge_files(const Names& operands, const Names& overrides) {
  Names settings = overrides;
  std::erase_if(settings, is_script_variable);
  std::vector<Source> sources = read_sources(operands, overrides);
  const bool has_trainer =
      std::ranges::any_of(sources, [](const Source& source) { return source.trainer.has_value(); });
  const auto config = std::ranges::find_if(sources, [](const Source& source) { return source.deepspeed.has_value(); });
  for (Source& source : sources) {
    if (source.trainer) {
      source.claims = read_trainer(*source.trainer, config == sources.end() ? nullptr : &*config->deepspeed);
    } else if (source.deepspeed && !(has_trainer && &source == &*config)) {
      source.claims = read_deepspeed(*source.deepspeed);
    }
  }
  Merged merged = merge(sources, settings);
  if (has_trainer) check_trainer(merged);
  return merged;
}

void settle_model(Merged& merged, const Settings& shape, const Scenario& described) {
  const Setting& from = *merged.settings.find("model.from");
  const bool replaces = from.layer == Layer::command_line && find_model_preset(from);
  for (const auto& [path, setting] : shape.all()) {
    if (merged.defaults.contains(path) || is_unknown(setting.scalar)) continue;
    const std::string theirs = key_at(path)->field.show(described);
    if (theirs == meaning(path, setting)) continue;
    if (replaces) {
      return merged.notes.push_back(fmt::format("--model {} replaces the model of {}, whose {} is {}", from.shown(),
                                                printable(setting.origin), path, setting.shown()));
    }
    refuse_both(path, setting, Claims::with_text({.origin = from.text()}, theirs.empty() ? "none" : theirs));
  }
}

void settle_unknowns(Merged& merged) {
  const Settings settings = merged.settings;
  for (const auto& [key, setting] : settings.all()) {
    if (!is_unknown(setting.scalar)) continue;
    if (!key.starts_with("train.") || key == "train.seq" || key == "train.global_batch") ask_for(setting, key);
    merged.notes.push_back(fmt::format("{} takes its default, since {} depends on {}", key, setting.place(),
                                       unknown_name(setting.scalar)));
    merged.settings.erase(key);
  }
}

void settle_derived(Merged& merged, Scenario scenario) {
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
    if (value.empty()) continue;
    const Setting setting{Claims::with_text(claim.setting, value), Layer::imported_file};
    if (!is_open) {
      // Options that change the cards or the batch leave the files' own arithmetic behind.
      const bool is_moved = merged.overridden.contains("cluster.cards") || merged.overridden.contains("plan.tp") ||
                            merged.overridden.contains("plan.pp") || merged.overridden.contains("plan.cp");
      if (!is_moved && meaning(claim.key, *earlier) != meaning(claim.key, setting)) {
        refuse_both(claim.key, *earlier, setting);
      }
      continue;
    }
    if (claim.basis == Basis::by_default) merged.defaults.insert(claim.key);
    merged.settings.put(claim.key, setting);
    key_at(claim.key)->field.set(scenario, setting);
  }
}

}  // namespace shardlab::import
