#include "training/resilience/history/run_history.h"

#include "core/errors.h"
#include "io/json_read.h"
#include "training/checkpoint/stored_file.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& stored, const std::optional<T>& value) { stored = value ? json(*value) : json(); }
};

namespace shardlab {

void to_json(nlohmann::json& stored, Policy policy) { stored = name_of(policy); }

void from_json(const nlohmann::json& stored, Policy& policy) {
  const auto name = stored.get<std::string>();
  const auto* const found = std::ranges::find(kPolicyNames, name);
  if (found == kPolicyNames.end()) refuse("there is no policy {}", printable(name));
  policy = static_cast<Policy>(found - kPolicyNames.begin());
}

// The members' names are the format's keys: to rename one is to change the format.
SHARDLAB_JSON_MEMBERS(JobChanges, given, recovered)
SHARDLAB_JSON_MEMBERS(FaultProgress, fault, has_begun, attempts_left, card)
SHARDLAB_JSON_MEMBERS(FaultHistory, attempts, faults)
SHARDLAB_JSON_MEMBERS(EscalationHistory, policies, level, tries_used, failed_step)
SHARDLAB_JSON_MEMBERS(PolicyHistory, recoveries, spares_used, escalations, changed_job)
SHARDLAB_JSON_MEMBERS(JournalEntry, empties_caches, first_step, first_batch, steps, applied, first_applied, faults)
SHARDLAB_JSON_MEMBERS(MemoryJournal, has_moments, leaked_bytes, entries)
SHARDLAB_JSON_MEMBERS(DetectorHistory, ongoing, resident_bytes, recent_norms, first_norm, last_clean_scale,
                      overflows_at_floor)
SHARDLAB_JSON_MEMBERS(Suspicions, has_inspected, is_spiking, is_ignoring, failed_unscaled)
SHARDLAB_JSON_MEMBERS(RunHistory, job, faults, policies, memory, detectors, audit_findings, suspicions)

namespace {

using nlohmann::json;

void require_counts(const char* what, std::initializer_list<int64_t> counts) {
  if (std::min(counts) < 0) refuse("a figure of its {} is negative", what);
}

void require_sound_faults(const FaultHistory& history) {
  for (const FaultProgress& fault : history.faults) require_counts("faults", {fault.attempts_left, fault.card});
}

void require_sound_journal(const RunHistory& history, const Scenario& scenario, int cards) {
  FaultSchedule schedule(scenario);
  schedule.restore(history.faults);
  const std::vector<int> followed = schedule.cards_with_memory_faults(cards);
  for (const auto& [card, bytes] : history.memory->leaked_bytes) {
    if (bytes < 0 || std::ranges::count(followed, card) == 0) refuse("no fault leaks {} bytes on card {}", bytes, card);
  }
  std::uint64_t steps = 0;
  for (const JournalEntry& entry : history.memory->entries) {
    require_counts("memory", {entry.first_step, entry.first_batch, entry.steps});
    steps += entry.steps;
    for (const int index : entry.faults) {
      if (index < 0 || index >= std::ssize(scenario.faults)) refuse("there is no fault {}", index);
    }
  }
  if (steps > history.faults.attempts) refuse("its memory has been through more steps than were attempted");
}

Resumption recall_checkpoint(const Scenario& scenario, const json& stored, RunHistory& history) {
  stored.get_to(history);
  require_sound_faults(history.faults);
  require_counts("policies", {history.policies.recoveries, history.policies.spares_used});
  for (const EscalationHistory& each : history.policies.escalations) require_counts("policies", {each.tries_used});
  Resumption resumption;
  const std::size_t changes = history.policies.changed_job.size();
  resumption.recovered = with_changes(scenario, history.job, history.policies.changed_job, resumption.notes);
  resumption.is_seamless =
      history.policies.changed_job.size() == changes && has_values(keys_of_job(scenario), history.job.given);
  if (resumption.is_seamless && history.memory) {
    require_sound_journal(history, scenario, (resumption.recovered ? *resumption.recovered : scenario).cluster.cards);
  }
  return resumption;
}

/// Runs `read`, and returns what it found wrong with the record that it reads.
std::optional<std::string> fault_in_record(const std::function<void()>& read) {
  try {
    read();
    return std::nullopt;
  } catch (const json::exception& error) {
    return printable(error.what());
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace

json history_json(const RunHistory& history) { return history; }
json history_json(const FaultHistory& faults) { return faults; }

Resumption recall_history(const Scenario& scenario, const json& history, const json& failure, RunHistory& recalled) {
  recalled = {};
  Resumption resumption;
  if (!history.is_null()) {
    const auto fault = fault_in_record([&] { resumption = recall_checkpoint(scenario, history, recalled); });
    if (fault) throw checkpoint::Damaged("its history cannot be read: " + *fault);
  }
  if (failure.is_null()) return resumption;
  FaultHistory struck;
  if (const auto fault = fault_in_record([&] { require_sound_faults(failure.get_to(struck)); })) {
    refuse("the record of the last failure in {} cannot be read: {}; remove it to meet the same faults again",
           printable(scenario.checkpoint.dir.string()), *fault);
  }
  if (struck.attempts <= recalled.faults.attempts) return resumption;
  recalled.faults = std::move(struck);
  resumption.is_seamless = false;
  resumption.notes.emplace_back("the run had failed, and goes on as after a restart: its faults have already struck");
  return resumption;
}

}  // namespace shardlab
