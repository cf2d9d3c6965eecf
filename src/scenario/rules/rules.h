#pragma once

#include "scenario/keys/settings.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Keeps the counts that follow from the keys within 64 bits, whichever keys are large.
inline constexpr double kMaxElements = 1e15;

/// Refuses the value of the key that was written in the latest layer; of several such keys, the first.
[[noreturn]] void blame(const Settings& written, const KeyNames& keys, const std::string& reason);

/// Refuses a scenario whose keys contradict each other, naming the place in `written` that is to blame.
void check_rules(const Scenario& scenario, const Settings& written);

/// Refuses a global batch that is surely a count of tokens, or too long to simulate.
void check_batch_size(const Scenario& scenario, const Settings& written);

/// The rules that need no model.
void check_cluster(const Cluster& cluster, const Settings& written);

/// Checks the rules between keys again, for a scenario that code has changed. Throws InputError.
void validate(const Scenario& scenario);
bool is_valid(const Scenario& scenario);

/// The part of `check_rules` for the vision tower and for what trains.
void check_fine_tuning(const Scenario& scenario, const Settings& written);

/// The last step of loading: checks the samples and the adapter, sets `train.sequences`, and adds the notes.
void settle_fine_tuning(Scenario& scenario, const Settings& written);

/// For a refusal, the valid values on either side of `near`: "4 or 8", of the divisors of `whole` that `allowed`
/// accepts. Empty if it accepts none.
std::string nearest_divisors(std::int64_t whole, std::int64_t near,
                             const std::function<bool(std::int64_t)>& allowed = {});

std::string nearest_multiples(std::int64_t unit, std::int64_t near);

}  // namespace shardlab
