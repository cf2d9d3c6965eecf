// The writers behind emit.h. Each `_fault` names what its format has no setting for.
#pragma once

#include "frameworks/emit.h"
#include "frameworks/sources.h"
#include "io/document_edit.h"

namespace shardlab::frameworks {

using emitting::DocumentEdit;
using emitting::dumped;
using emitting::Json;
using emitting::json_from;

/// What the scenario was loaded from.
struct Inputs {
  Names sources;
  Names overrides;
};

std::optional<std::string> megatron_fault(const Scenario& scenario, EmitFormat format);
Emitted megatron_script(const Scenario& scenario, EmitFormat format, const Inputs& inputs);

std::optional<std::string> deepspeed_fault(const Scenario& scenario);
/// Those of its faults that hold for PyTorch's DDP too.
std::optional<std::string> deepspeed_plan_fault(const Scenario& scenario);
/// Whether the job's own files run it under FSDP, and the plan shards as they do.
bool keeps_imported_fsdp(const Scenario& scenario);
Emitted deepspeed_config(const Scenario& scenario, const Inputs& inputs);

std::optional<std::string> llamafactory_fault(const Scenario& scenario);
Emitted llamafactory_file(const Scenario& scenario, const Inputs& inputs);

/// The key's value, typed as a JSON or YAML file of options has it. Null if it has none.
Json option_value(const Scenario& scenario, KeyName key);

/// What of each script or job file a new file does not carry.
Names notes_on_options_left(const std::vector<Source>& sources);
/// What a user must know of a new DeepSpeed or LLaMA-Factory file for the job of these sources.
Names notes_on_new_file(const Scenario& scenario, const std::vector<Source>& sources, EmitFormat format);

}  // namespace shardlab::frameworks
