#pragma once

#include "app/cli/support/command.h"
#include "shardlab/job.h"

namespace shardlab::cli {

/// For a command whose operand is "SCENARIO...".
inline constexpr const char* kSourcesHelp =
    "SCENARIO is a YAML or JSON file, a shipped scenario's name, or any mix of the files that `shardlab import`\n"
    "reads. Options win over them.";

/// The options that set keys, those of every command, and all of one command's.
std::vector<Option> key_options(Keys keys);
std::vector<Option> common_options();
std::vector<Option> options_of(const Command& command);

/// `words` follow the command's name. Throws InputError.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

/// The part of --help that lists the options.
std::string options_help(const Command& command);

/// Every process calls it. It also keeps rank 0 from printing before every process has accepted its input.
void require_same_arguments(const Arguments& arguments, Processes& processes);

/// The value of --tokens, such as "1.4T", "300B" or "2e12".
std::int64_t token_count(const std::string& text);

Job load_job(const Arguments& arguments);

}  // namespace shardlab::cli
