#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace shardlab::cli {

/// Writes at once. A write that fails throws, so that a full disk never passes for an answer.
void print(std::string_view text, std::FILE* stream = stdout);

/// Whether anything has gone to standard output, or has failed to.
bool has_printed();

/// On standard error.
void print_warnings(const std::vector<std::string>& warnings);
void log_error(std::string_view message);

/// Whether a person watches this stream, directly or through mpirun.
bool is_terminal(std::FILE* stream);

}  // namespace shardlab::cli
