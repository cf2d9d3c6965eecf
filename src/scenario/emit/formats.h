// The writers behind emit.h. Each `_fault` names what its format has no setting for.
#pragma once

#include "scenario/emit.h"

namespace shardlab::emitting {

std::optional<std::string> megatron_fault(const Scenario& scenario, EmitFormat format);
std::string megatron_script(const Scenario& scenario, EmitFormat format);

std::optional<std::string> deepspeed_fault(const Scenario& scenario);
std::string deepspeed_config(const Scenario& scenario);

}  // namespace shardlab::emitting
