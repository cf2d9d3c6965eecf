// The writers behind emit.h. Each `_fault` names what its format has no setting for.
#pragma once

#include "scenario/document.h"
#include "scenario/emit.h"

namespace shardlab::emitting {

std::optional<std::string> megatron_fault(const Scenario& scenario, EmitFormat format);
std::string megatron_script(const Scenario& scenario, EmitFormat format);

std::optional<std::string> deepspeed_fault(const Scenario& scenario);
/// The part of it that holds for PyTorch's DDP too.
std::optional<std::string> deepspeed_plan_fault(const Plan& plan);
std::string deepspeed_config(const Scenario& scenario);
/// With "auto" for what the Trainer's options give.
std::string trainer_deepspeed_config(const Scenario& scenario);

std::optional<std::string> llamafactory_fault(const Scenario& scenario);
/// `original` is the options of the LLaMA-Factory job that the scenario came from, if any.
std::string llamafactory_file(const Scenario& scenario, const std::vector<Value>& original);

/// In double quotes, which YAML reads too.
std::string json_text(const std::string& text);

}  // namespace shardlab::emitting
