// The parts of reports that several commands, or several of text, JSON and HTML, have in common.
#pragma once

#include <array>

#include "app/report/text/layout.h"
#include "app/report/text/text.h"

namespace shardlab::report {

// scenario_text.cpp

/// What was asked for: the model, the cards, the plan and the batch, with the scenario's notes.
std::string scenario_text(const Scenario& scenario, const Estimate& estimate);

/// "tp 8" for each axis of a plan or a miniature that has more than one card.
Names axis_sizes(const auto& plan) {
  Names items;
  for (const auto& [axis, size] :
       {std::pair{"tp ", plan.tp}, {"cp ", plan.cp}, {"ep ", plan.ep}, {"pp ", plan.pp}, {"vpp ", plan.vpp}}) {
    if (size > 1) items.push_back(axis + std::to_string(size));
  }
  return items;
}

/// As a scenario spells it. `key` must be in the key table.
std::string value_of(const Scenario& scenario, const std::string& key);

/// "8 x ascend-910b3, 1 node", and a line on links that the scenario has changed.
std::string cluster_text(const Cluster& cluster);

/// Says that faults and checkpoints have no effect on an estimate, if the scenario has any.
std::vector<std::string> healthy_step_notes(const Scenario& scenario);
/// The scenario's notes, that one, and that no measured run backs a fine-tune.
std::vector<std::string> notes_on_estimate(const Scenario& scenario);

/// Leaves out the defaults, such as the learning rate, that change neither time nor memory.
std::vector<AssumedDefault> defaults_behind_estimate(const Scenario& scenario);

/// Grouped by the scenario's sections.
std::string defaults_text(const std::vector<AssumedDefault>& defaults, Verbosity verbosity);

/// "mindspeed", or "generic (ideal)".
std::string framework_label(const Scenario& scenario);
/// A sentence on a framework that the user did not name, or on the ideal one. Empty for any other.
std::string framework_remark(const Scenario& scenario);

std::string unmodelled_lines(const Scenario& scenario);

// fine_tuning_text.cpp

bool is_fine_tune(const Scenario& scenario);

/// As a scenario spells them.
std::vector<std::string> names_of(const ModelParts& parts);
std::vector<std::string> targets_of(const Lora& lora);

/// The figures of `decode`.
std::string decoding_lines(const DecodeEstimate& estimate);

/// "8 sequences", or "8 pairs".
std::string examples_text(const Train& train, int64_t count);
/// The objective, the optimizer, fp8 and dropout, where they are not the usual.
Names method_items(const Scenario& scenario);
/// The tower, the adapters and the frozen parts.
std::string trained_parts_lines(const Scenario& scenario);
/// How long the samples are, and how they fill a sequence.
std::string samples_lines(const Train& train);

/// Each is empty where the estimate lacks its subject.
std::string ragged_lines(const Estimate& estimate);
std::string load_lines(const Scenario& scenario, const Estimate& estimate);

// estimate_text.cpp

/// A part of a step, as each kind of report names it.
struct StepPart {
  double StepParts::*seconds;
  const char* json_key;
  const char* label;
  const char* in_sentence;
};

inline constexpr auto kStepParts = std::to_array<StepPart>({
    {&StepParts::compute_s, "compute", "compute", "compute on its busiest stage"},
    {&StepParts::recompute_s, "recompute", "recompute", "recompute"},
    {&StepParts::exposed_comm_s, "exposed_comm", "exposed communication", "exposed communication"},
    {&StepParts::bubble_s, "bubble", "pipeline bubble", "the pipeline's bubble"},
    {&StepParts::host_s, "host", "waiting for the host", "waiting for the host"},
    {&StepParts::update_s, "update", "update", "the update"},
});

/// "Fits under mindspeed", with no full stop.
std::string verdict_of(const Scenario& scenario, const Estimate& estimate);

/// The options that a plan has on beside its layout, its sharding and its recompute of whole layers.
Names option_items(const Plan& plan);

std::string likely_error_lines(const std::optional<LikelyError>& error);
std::string speed_lines(const Estimate& estimate);
std::string memory_lines(const MemoryBytes& memory);
std::string host_memory_lines(const Cluster& cluster, const MemoryBytes& memory);
std::string traffic_lines(const SentBytes& sent);
/// A section of its own, or nothing.
std::string findings_text(const std::vector<Finding>& findings);

// out_of_memory_text.cpp

/// Where the allocation failed, what fills the card, and what to change.
std::string out_of_memory_text(const OutOfMemory& failure);
/// The same without the remedies.
std::string memory_failure_text(const OutOfMemory& failure);
/// The changes that fit, after a blank line.
std::string remedies_text(const OutOfMemory& failure);

// recovery_text.cpp

std::string fault_lines(const Scenario& scenario);
/// "on_nan [skip, rollback]" for each list, or "no policy".
std::vector<std::string> policy_items(const Recovery& recovery);

/// "rollback" or "2 x rollback" for each kind, in the order first seen.
std::vector<std::string> event_counts(const std::vector<Event>& events);

std::string clock_lines(const RunClock& clock);
std::string gradient_lines(const std::vector<GradientStats>& gradients);

// plan_text.cpp

/// For a job that does not fit as it is emulated: "Does not fit", or as much as is sure.
std::string misfit_text(const PlannedJob& planned);

/// "mindspeed: tp 8 sp, pp 4, dp 2, ZeRO-1, micro-batch 1"
std::string plan_summary(const Scenario& scenario);

/// Why the second plan is slower than the first, as a sentence.
std::string why_slower(const Estimate& winner, const Estimate& other);

/// What a reader needs to know beside the list of plans, a paragraph each.
Names ranking_remarks(const SearchResult& result);

// drill_text.cpp

/// The titles, and then each strategy's score.
std::vector<Row> drill_rows(const Drill& drill);
inline constexpr const char* kDrillAlignment = "lrrrrrrl";
std::string drill_footnote(const Drill& drill);
/// The scenario's defaults, with those that a projection relies on if there is one.
std::vector<AssumedDefault> defaults_behind_drill(const Scenario& scenario, bool runs, bool projects);

// lesson_text.cpp

std::vector<Row> comparison_rows(const LessonResult& result);
/// "plan.zero: 2 -> 3"
std::string change_text(const KeyChange& change);
std::string evidence_text(const Event& event);
std::string estimated_job_text(const EstimatedJob& sized);

}  // namespace shardlab::report
