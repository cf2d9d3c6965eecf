// Settles the claims of several files, and the options above them, into one value for each key.
#pragma once

#include "frameworks/sources.h"
#include "scenario/files/model_source.h"

namespace shardlab::import {

struct Merged {
  Settings settings;
  std::vector<Claim> derived;  ///< still to be settled, once the other keys have made a scenario
  std::string origin;          ///< of the first file
  std::string name;
  Names notes;
  std::vector<Unmodelled> unmodelled;
  std::vector<PlanFollower> plan_followers;
  std::set<std::string> switches;
  std::string own_framework;         ///< that of the files, whatever an option says
  std::set<std::string> defaults;    ///< the keys whose value is only a framework's default
  std::set<std::string> overridden;  ///< the keys that an option sets or clears
};

/// Those that the overrides "script.NAME=value" give.
ScriptVariables script_variables(const Names& overrides);

/// The scripts get those variables. Throws InputError.
std::vector<Source> read_sources(const Names& operands, const Names& overrides);

/// Reads the operands and merges them. An override "ignore=NAME" accepts that the setting NAME is left out.
Merged merge_files(const Names& operands, const Names& overrides);
Merged merge(const std::vector<Source>& sources, const Names& overrides);

/// Where `model.from` describes the model, a script's shape must agree with it, and is then dropped. `described` is
/// the model without the script.
void settle_model(Merged& merged, const Settings& shape, const Scenario& described);

/// Asks for the values that only running a script would give, unless the answer does not depend on them.
void settle_unknowns(Merged& merged);

/// `scenario` is what the settings make so far.
void settle_derived(Merged& merged, Scenario scenario);

}  // namespace shardlab::import
