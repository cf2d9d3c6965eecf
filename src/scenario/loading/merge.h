// Settles the claims of several files, and the options above them, into one value for each key, and makes a
// scenario of those values.
#pragma once

#include "scenario/loading/claims.h"

namespace shardlab {

inline constexpr std::string_view kNodesPrefix = "cluster.nodes=";

struct FileClaims {
  std::string origin;
  std::string name;  ///< for the scenario; empty for a file that only serves a job, as a DeepSpeed config does
  Claims claims;
};

struct MergedFiles {
  Settings settings;
  std::vector<Claim> derived;  ///< still to be settled, once the other keys have made a scenario
  std::string origin;          ///< of the first file
  std::string name;
  Names notes;
  std::vector<Unmodelled> unmodelled;
  std::map<std::string, Sizing> sizings;
  std::optional<Setting> nodes;  ///< from --nodes
  std::vector<PlanFollower> plan_followers;
  std::set<std::string> switches;
  std::optional<Setting> own_framework;  ///< that of the files, whatever an option says
  KeySet defaults;                       ///< the keys whose value is only a framework's default
  KeyPaths overridden;                   ///< the keys that an option sets or clears
};

/// Each override is "key=value", "cluster.nodes=N", or "ignore=NAME" to accept that the setting NAME is left out.
MergedFiles merge(const std::vector<FileClaims>& files, const Names& overrides);

/// Where `model.from` describes the model, a script's shape must agree with it, and is then dropped. `described` is
/// the model without the script.
void settle_model(MergedFiles& merged, const Settings& shape, const Scenario& described);

/// Chooses the card that the files' nodes imply, if none is named, and counts the cards of --nodes.
void settle_cluster(MergedFiles& merged);

/// Asks for the values that only running a script would give, unless the answer does not depend on them.
void settle_unknowns(MergedFiles& merged);

/// Gives each derived claim its value. `scenario` is what the other settings make.
void settle_derived(MergedFiles& merged, Scenario scenario);

enum class Purpose {
  job,
  search,    ///< the plan's keys need not yet suit each other, the cards or the batch
  decoding,  ///< the keys of training need not suit each other, and no rule between keys is checked yet
  printing,  ///< there need be no model, and then no rule between keys is checked
};

/// Adds the model and the profile, applies the key table, and checks the rules.
Scenario resolve(MergedFiles merged, Purpose purpose);

/// Only the cards and their links, for which no model is needed.
Cluster resolve_cluster(MergedFiles merged);

}  // namespace shardlab
