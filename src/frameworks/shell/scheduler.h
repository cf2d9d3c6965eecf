// The counts that a script leaves to its scheduler, as in --nnodes $WORLD_SIZE.
#pragma once

#include "frameworks/shell/reader.h"

namespace shardlab::frameworks {

/// Values for the variables behind the command's counts, from --nodes, --cards-per-node and --cards among the
/// overrides. If those do not give the cards, it refuses, and names every flag that is needed.
ScriptVariables scheduled_variables(const ShellCommand& command, std::string_view script, const Names& overrides);

}  // namespace shardlab::frameworks
