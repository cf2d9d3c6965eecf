// Prints an emitted job, or saves it.
#pragma once

#include "app/cli/support/arguments.h"
#include "shardlab/import.h"

namespace shardlab::cli {

inline const Option kWriteOption{"write", "", "save what --emit changes over your files, and keep each as FILE.bak"};

/// The format to emit, which is the job's own if only --write is given.
std::optional<std::string> emit_format_of(const Arguments& arguments);
/// Saves the files under --write. Otherwise it prints the text, unless the output is JSON.
void deliver(const Arguments& arguments, const JobFile& job);

}  // namespace shardlab::cli
