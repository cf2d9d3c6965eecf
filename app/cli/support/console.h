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

/// From now on, SIGINT, SIGTERM or SIGUSR1 only asks for a stop. A SIGINT or SIGTERM after that kills as usual.
void catch_stop_signals();

bool stop_was_asked();

/// On Ctrl-C or SIGTERM, Open MPI's mpirun stops reading the ranks' output, sends them SIGTERM, and kills them a second
/// later. Only what fits in the kernel's buffer, some 10 KB, still gets through. So from then on no write waits.
bool mpirun_is_quitting();

}  // namespace shardlab::cli
