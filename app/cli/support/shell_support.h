// What a shell and man know of the commands, made from the same descriptions as --help.
#pragma once

#include "app/cli/support/command.h"

namespace shardlab::cli {

std::string man_page(const std::vector<Command>& commands);
std::string bash_completion(const std::vector<Command>& commands);

}  // namespace shardlab::cli
