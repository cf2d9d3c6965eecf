// A process ends by telling every other that it will send no more, and whether it failed. So one failure stops them
// all, exactly one is reported, and no message is left in flight when MPI ends.
#pragma once

#include "collectives/transport/courier.h"
#include "collectives/transport/processes.h"

namespace shardlab {

/// See Processes::conclude.
std::optional<Failure> exchange_last_words(Courier& courier, const std::optional<Failure>& own);

/// Throws StoppedByPeer if word of a failure has arrived.
void stop_if_peer_failed(const Courier& courier);

/// Moves messages along, or sleeps if there are none. Throws StoppedByPeer rather than wait in vain.
void await_messages(Courier& courier);

/// Waits until all that was sent has left, since MPI moves nothing while this process computes.
void await_departures(Courier& courier);

}  // namespace shardlab
