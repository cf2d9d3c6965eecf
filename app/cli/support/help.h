// --help, the man page and shell completion, all made from the descriptions of the commands.
#pragma once

#include "app/cli/support/command.h"

namespace shardlab::cli {

std::string overview_help(const std::vector<Command>& commands);
std::string command_help(const Command& command);
std::string version_line();
std::string man_page(const std::vector<Command>& commands);
std::string bash_completion(const std::vector<Command>& commands);

}  // namespace shardlab::cli
