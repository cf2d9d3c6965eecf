#include "collectives/transport/process_all_gather.h"

#include "collectives/transport/serialization.h"
#include "collectives/transport/shutdown.h"

namespace shardlab {
namespace {

std::optional<Payload> take_report(MpiTransport& mpi, int rank) {
  std::optional<Payload> report = mpi.take(rank, MessageKind::all_gather);
  if (!report && mpi.peek(rank, MessageKind::exit) != nullptr) {
    stop_if_peer_failed(mpi);
    fail("process {} has ended while process {} waits for it", rank, mpi.rank());
  }
  return report;
}

}  // namespace

ProcessAllGather::ProcessAllGather(MpiTransport& mpi, const std::string& own) : mpi_(&mpi) {
  push_text(reports_, own);
  if (mpi.rank() != 0) mpi.send(0, MessageKind::all_gather, std::move(reports_));
}

std::optional<std::vector<std::string>> ProcessAllGather::try_finish() {
  std::optional<Payload> answer = mpi_->rank() == 0 ? gather_and_broadcast() : take_report(*mpi_, 0);
  if (!answer) return std::nullopt;
  std::vector<std::string> by_rank(mpi_->count());
  for (int rank = mpi_->count() - 1; rank >= 0; --rank) by_rank[rank] = pop_text(*answer);
  return by_rank;
}

std::optional<Payload> ProcessAllGather::gather_and_broadcast() {
  for (; reported_ < mpi_->count(); ++reported_) {
    const std::optional<Payload> report = take_report(*mpi_, reported_);
    if (!report) return std::nullopt;
    push_bytes(reports_, report->data(), report->size());
  }
  for (int rank = 1; rank < mpi_->count(); ++rank) mpi_->send(rank, MessageKind::all_gather, reports_);
  return std::move(reports_);
}

}  // namespace shardlab
