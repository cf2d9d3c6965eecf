// The writers behind emit.h. Each `_fault` names what its format has no setting for.
#pragma once

#include "frameworks/emit.h"
#include "io/document.h"

namespace shardlab::emitting {

/// What the scenario was loaded from.
struct Inputs {
  Names sources;
  Names overrides;
};

std::optional<std::string> megatron_fault(const Scenario& scenario, EmitFormat format);
Emitted megatron_script(const Scenario& scenario, EmitFormat format, const Inputs& inputs);

std::optional<std::string> deepspeed_fault(const Scenario& scenario);
/// The part of it that holds for PyTorch's DDP too.
std::optional<std::string> deepspeed_plan_fault(const Scenario& scenario);
/// Whether the job's own files run it under FSDP, and the plan shards as they do.
bool keeps_imported_fsdp(const Scenario& scenario);
Emitted deepspeed_config(const Scenario& scenario, const Inputs& inputs);

std::optional<std::string> llamafactory_fault(const Scenario& scenario);
Emitted llamafactory_file(const Scenario& scenario, const Inputs& inputs);

/// In double quotes, which YAML reads too.
std::string json_text(const std::string& text);

}  // namespace shardlab::emitting
