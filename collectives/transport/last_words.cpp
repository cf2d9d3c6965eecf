#include "collectives/transport/last_words.h"

#include "collectives/transport/packing.h"

namespace shardlab {
namespace {

Payload word_of(const std::optional<Failure>& failure) {
  Payload word;
  if (failure) {
    push_text(word, failure->message);
    push_value(word, failure->exit_status);
  }
  return word;
}

std::optional<Failure> failure_of(const Courier& courier, int rank) {
  const Payload* arrived = courier.peek(rank, Lane::last_word);
  if (arrived == nullptr || arrived->empty()) return std::nullopt;
  Payload word = *arrived;
  return Failure{pop_value<int>(word), pop_text(word)};
}

}  // namespace

std::optional<Failure> exchange_last_words(Courier& courier, const std::optional<Failure>& own) {
  for (int rank = 0; rank < courier.count(); ++rank) courier.send(rank, Lane::last_word, word_of(own));
  std::optional<Failure> first;
  for (int rank = 0; rank < courier.count(); ++rank) {
    while (courier.sending() || courier.peek(rank, Lane::last_word) == nullptr) {
      if (!courier.progress()) courier.sleep();
    }
    if (!first) first = failure_of(courier, rank);
  }
  return first;
}

void stop_if_peer_failed(const Courier& courier) {
  for (int rank = 0; rank < courier.count(); ++rank) {
    if (const std::optional<Failure> failure = failure_of(courier, rank)) {
      throw StoppedByPeer(fmt::format("process {} failed: {}", rank, failure->message));
    }
  }
}

void await_messages(Courier& courier) {
  stop_if_peer_failed(courier);
  if (!courier.progress()) courier.sleep();
}

void await_departures(Courier& courier) {
  while (courier.sending()) await_messages(courier);
}

}  // namespace shardlab
