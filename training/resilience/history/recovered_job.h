// The plan, cluster and dtype that recoveries gave a job, as scenario keys, so that a resume needs no search.
#pragma once

#include <map>
#include <set>

#include "io/document.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Each value as a scenario writes it. It is empty where the key has none.
using KeyValues = std::map<std::string, std::string>;

/// The keys that decide what the cards hold and what befalls them, and that a resume may change.
KeyValues keys_of_job(const Scenario& scenario);

/// The keys that a recovery may change, with the values that it gave them, where those are not `given`'s.
KeyValues recovered_keys(const Scenario& given, const Scenario& recovered);

/// Whether the job still has each of those values.
bool has_values(const KeyValues& job, const KeyValues& values);

struct JobChanges {
  KeyValues given;      ///< keys_of_job(), before any recovery
  KeyValues recovered;  ///< recovered_keys()
};

/// The scenario with those changes, or nothing if none holds. Changes to the plan and the cluster hold while the
/// scenario gives the plan and cluster that they were made to, and lists the policies that made them. The switch to
/// bf16 holds under any plan. It takes the policies whose changes have lapsed out of `made_by`, and adds notes.
/// Throws InputError for a value that its key does not take.
std::optional<Scenario> with_changes(const Scenario& scenario, const JobChanges& changes, std::set<Policy>& made_by,
                                     Names& notes);

}  // namespace shardlab
