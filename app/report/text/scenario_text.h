#pragma once

#include <string>

#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab::report {

/// What was asked for: the model, the cards, the plan and the batch, with the scenario's notes.
std::string scenario_text(const Scenario& scenario, const Estimate& estimate);

/// As a scenario spells it. `key` must be in the key table.
std::string value_of(const Scenario& scenario, const std::string& key);

/// "8 x ascend-910b3, 1 node", and a line on links that the scenario has changed.
std::string cluster_text(const Cluster& cluster);

/// Says that faults and checkpoints have no effect on an estimate, if the scenario has any.
std::vector<std::string> healthy_step_notes(const Scenario& scenario);
/// Those after the scenario's own, and that no measured run backs a fine-tune.
std::vector<std::string> notes_on_estimate(const Scenario& scenario);

/// Leaves out those, such as the learning rate, that change neither time nor memory.
std::vector<AssumedDefault> defaults_behind_estimate(const Scenario& scenario);

/// Grouped by the scenario's sections.
std::string defaults_text(const std::vector<AssumedDefault>& defaults);

/// "mindspeed", or "generic (ideal)".
std::string framework_label(const Scenario& scenario);
/// A sentence on a framework that the user did not name, or on the ideal one. Empty for any other.
std::string framework_remark(const Scenario& scenario);

/// Each setting that the figures leave out, with the direction of the error.
std::vector<std::string> unmodelled_sentences(const Scenario& scenario);
std::string unmodelled_lines(const Scenario& scenario);

}  // namespace shardlab::report
