#pragma once

namespace shardlab::cli {

/// From now on, SIGINT, SIGTERM or SIGUSR1 only asks for a stop. A SIGINT or SIGTERM after that kills as usual.
void catch_stop_signals();

bool stop_was_asked();

/// On Ctrl-C or SIGTERM, Open MPI's mpirun stops reading the ranks' output, sends them SIGTERM, and kills them a second
/// later. Only what fits in the kernel's buffer, some 10 KB, still gets through. So from then on no write waits.
bool mpirun_is_quitting();

}  // namespace shardlab::cli
