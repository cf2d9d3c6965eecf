#pragma once

#include "app/cli/command.h"
#include "shardlab/job.h"

namespace shardlab::cli {

/// `words` follow the command's name. Throws InputError.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

/// The part of --help that lists the options.
std::string options_help(const Command& command);

/// All processes call it together. It also keeps rank 0 from printing before every process has accepted its input.
void require_same_arguments(const Arguments& arguments, Processes& processes);

Job load_job(const Arguments& arguments);

}  // namespace shardlab::cli
