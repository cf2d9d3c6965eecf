#pragma once

namespace shardlab::cli {

/// From now on, SIGINT, SIGTERM or SIGUSR1 only asks for a stop. A SIGINT or SIGTERM after that kills as usual.
void catch_stop_signals();

bool stop_was_asked();

}  // namespace shardlab::cli
