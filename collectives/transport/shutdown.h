// Each process ends by sending every other an exit message, which is an abort message if it failed. So one failure
// stops them all, exactly one is reported, and no message is in flight when MPI is finalised.
#pragma once

#include "collectives/transport/mpi_transport.h"
#include "collectives/transport/processes.h"

namespace shardlab {

/// See Processes::conclude.
std::optional<Failure> exchange_exit_messages(MpiTransport& mpi, const std::optional<Failure>& own);

/// Throws StoppedByPeer if an abort message has arrived.
void stop_if_peer_failed(const MpiTransport& mpi);

/// Advances messages, or sleeps if there are none. Throws StoppedByPeer if another process has failed.
void await_messages(MpiTransport& mpi);

/// Waits until every send has completed, since MPI makes no progress while this process computes.
void flush_sends(MpiTransport& mpi);

}  // namespace shardlab
