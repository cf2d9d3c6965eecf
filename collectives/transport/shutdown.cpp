#include "collectives/transport/shutdown.h"

#include "collectives/transport/serialization.h"

namespace shardlab {
namespace {

Payload exit_message(const std::optional<Failure>& failure) {
  Payload payload;
  if (failure) {
    push_text(payload, failure->message);
    push_value(payload, failure->exit_status);
  }
  return payload;
}

std::optional<Failure> failure_of(const MpiTransport& mpi, int rank) {
  const Payload* arrived = mpi.peek(rank, MessageKind::exit);
  if (arrived == nullptr || arrived->empty()) return std::nullopt;
  Payload payload = *arrived;
  return Failure{pop_value<int>(payload), pop_text(payload)};
}

}  // namespace

std::optional<Failure> exchange_exit_messages(MpiTransport& mpi, const std::optional<Failure>& own) {
  for (int rank = 0; rank < mpi.count(); ++rank) mpi.send(rank, MessageKind::exit, exit_message(own));
  std::optional<Failure> first;
  for (int rank = 0; rank < mpi.count(); ++rank) {
    while (mpi.sending() || mpi.peek(rank, MessageKind::exit) == nullptr) mpi.progress_or_sleep();
    if (!first) first = failure_of(mpi, rank);
  }
  return first;
}

void stop_if_peer_failed(const MpiTransport& mpi) {
  for (int rank = 0; rank < mpi.count(); ++rank) {
    if (const std::optional<Failure> failure = failure_of(mpi, rank)) {
      throw StoppedByPeer(fmt::format("process {} failed: {}", rank, failure->message));
    }
  }
}

void await_messages(MpiTransport& mpi) {
  stop_if_peer_failed(mpi);
  mpi.progress_or_sleep();
}

void flush_sends(MpiTransport& mpi) {
  while (mpi.sending()) await_messages(mpi);
}

}  // namespace shardlab
