#pragma once

#include "app/cli/support/command.h"
#include "io/document.h"
#include "shardlab/job.h"

namespace shardlab::cli {

/// For a command whose operand is "SCENARIO...".
inline constexpr const char* kSourcesHelp =
    "SCENARIO is a YAML or JSON file, a shipped scenario's name, or any mix of the files that `shardlab import`\n"
    "reads. Options win over them.";

/// `words` follow the command's name. Throws InputError.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

/// The part of --help that lists the options.
std::string options_help(const Command& command);

/// All processes call it together. It also keeps rank 0 from printing before every process has accepted its input.
void require_same_arguments(const Arguments& arguments, Processes& processes);

/// The value of one of the command's own options, which names the option when it refuses.
std::optional<Value> option(const Arguments& arguments, const std::string& name);

/// Those of a list option; none if it is not given. Throws InputError for one that is given with no item.
Names items_of(const Arguments& arguments, const std::string& name, const char* separators = ",");

/// The command's one operand, or all of them.
std::vector<std::string> sources_of(const Arguments& arguments);

Job load_job(const Arguments& arguments);

}  // namespace shardlab::cli
