#pragma once

#include "app/cli/command.h"
#include "shardlab/job.h"

namespace shardlab::cli {

/// `words` follow the command's name. Throws InputError.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

/// The part of --help that lists the options.
std::string options_help(const Command& command);

Job load_job(const Arguments& arguments);

}  // namespace shardlab::cli
