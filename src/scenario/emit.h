// A scenario as launch arguments or a config. Importing the text, with the same model and cluster, gives the same
// estimate.
#pragma once

#include <optional>
#include <string>

#include "scenario/scenario.h"

namespace shardlab {

enum class EmitFormat { megatron, mindspeed, deepspeed, scenario };

/// "megatron", "mindspeed", "deepspeed" or "scenario". The first three are also the names of their profiles. Throws
/// InputError for any other.
EmitFormat emit_format(const std::string& name);

/// Why the format cannot express the scenario, if it cannot. It is cheap enough to ask of each plan in a search.
std::optional<std::string> emit_fault(const Scenario& scenario, EmitFormat format);

/// Throws InputError with the fault, if there is one.
std::string emit(const Scenario& scenario, EmitFormat format);

}  // namespace shardlab
