#pragma once

#include "app/cli/support/command.h"

namespace shardlab::cli {

std::string overview_help(const std::vector<Command>& commands);
std::string command_help(const Command& command);
std::string version_line();

}  // namespace shardlab::cli
