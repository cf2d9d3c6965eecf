// What Megatron-LM and MindSpeed-LLM stop at, beyond the features that their profiles list.
#pragma once

#include <optional>
#include <string>

#include "scenario/scenario.h"

namespace shardlab {

/// A phrase such as "context parallelism without flash attention". The options that an imported script keeps count too.
/// It is cheap enough to ask of each plan in a search.
std::optional<std::string> megatron_launch_fault(const Scenario& scenario, bool mindspeed);

}  // namespace shardlab
