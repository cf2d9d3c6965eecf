// A scenario as launch arguments or a config. Importing the text, with the same model and cluster, gives the same
// estimate.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenario/scenario.h"

namespace shardlab {

enum class EmitFormat { megatron, mindspeed, deepspeed, llamafactory, scenario };

/// By the name of the enumerator. Throws InputError for any other.
EmitFormat emit_format(const std::string& name);

/// The profile of the framework that reads the format.
std::string profile_of(EmitFormat format);

/// Why the format cannot express the scenario, if it cannot. It is cheap enough to ask of each plan in a search.
std::optional<std::string> emit_fault(const Scenario& scenario, EmitFormat format);

/// Throws InputError with the fault, if there is one. `sources` and `overrides` are what the scenario was loaded from:
/// a LLaMA-Factory file among them keeps its other settings.
std::string emit(const Scenario& scenario, EmitFormat format, const std::vector<std::string>& sources = {},
                 const std::vector<std::string>& overrides = {});

}  // namespace shardlab
