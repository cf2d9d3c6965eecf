// MindFormers' YAML files, as of its release 1.6. Paths are in mindspore-lab/mindformers.
#pragma once

#include "frameworks/job_format.h"

namespace shardlab::frameworks {

void read_mindformers_model(OptionJob& job);
void read_mindformers_plan(OptionJob& job);
void write_mindformers(JobEdit& edit, const Scenario& scenario, const KeySet& keys);
std::optional<std::string> mindformers_fault(const Scenario& scenario);

/// The name of a field of model.model_config.
inline std::string model_field(std::string_view field) { return fmt::format("model.model_config.{}", field); }

}  // namespace shardlab::frameworks
