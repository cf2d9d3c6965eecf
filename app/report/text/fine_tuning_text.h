// What a report says of LoRA, frozen parts, vision towers, ragged batches and the load.
#pragma once

#include <string>
#include <vector>

#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab::report {

inline constexpr const char* kUnmeasuredFineTune = "no measured run backs the estimate of a fine-tune";

bool is_fine_tune(const Scenario& scenario);

/// As a scenario spells them.
std::vector<std::string> names_of(const ModelParts& parts);
std::vector<std::string> targets_of(const Lora& lora);
std::string_view batching_name(Batching batching);

/// The tower, the adapters and the frozen parts.
std::string trained_parts_lines(const Scenario& scenario);
/// How long the samples are, and how they fill a sequence.
std::string samples_lines(const Train& train);

/// Each is empty where the estimate lacks its subject.
std::string ragged_lines(const Estimate& estimate);
std::string load_lines(const Scenario& scenario, const Estimate& estimate);

}  // namespace shardlab::report
