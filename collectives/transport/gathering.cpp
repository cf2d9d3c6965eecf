#include "collectives/transport/gathering.h"

#include "collectives/transport/last_words.h"
#include "collectives/transport/packing.h"

namespace shardlab {
namespace {

std::optional<Payload> take_report(Courier& courier, int rank) {
  std::optional<Payload> report = courier.take(rank, Lane::gathering);
  if (!report && courier.peek(rank, Lane::last_word) != nullptr) {
    stop_if_peer_failed(courier);
    fail("process {} has ended while process {} waits for it", rank, courier.rank());
  }
  return report;
}

}  // namespace

Gathering::Gathering(Courier& courier, const std::string& own) : courier_(&courier) {
  push_text(reports_, own);
  if (courier.rank() != 0) courier.send(0, Lane::gathering, std::move(reports_));
}

std::optional<std::vector<std::string>> Gathering::try_finish() {
  std::optional<Payload> answer = courier_->rank() == 0 ? collect_and_answer() : take_report(*courier_, 0);
  if (!answer) return std::nullopt;
  std::vector<std::string> by_rank(courier_->count());
  for (int rank = courier_->count() - 1; rank >= 0; --rank) by_rank[rank] = pop_text(*answer);
  return by_rank;
}

std::optional<Payload> Gathering::collect_and_answer() {
  for (; reported_ < courier_->count(); ++reported_) {
    const std::optional<Payload> report = take_report(*courier_, reported_);
    if (!report) return std::nullopt;
    push_bytes(reports_, report->data(), report->size());
  }
  for (int rank = 1; rank < courier_->count(); ++rank) courier_->send(rank, Lane::gathering, reports_);
  return std::move(reports_);
}

}  // namespace shardlab
