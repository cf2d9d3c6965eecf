#pragma once

#include "collectives/algorithms/rounds.h"
#include "collectives/transport/transport.h"
#include "hardware/topology.h"

namespace shardlab {

/// A card's connection to the others, which counts the bytes that really leave.
struct Endpoint {
  int card = 0;
  Transport* transport = nullptr;
  const Topology* topology = nullptr;
  PerLinkClass<int64_t> sent_bytes{};
};

/// Carries out one card's rounds on a buffer, reducing in the wire dtype in a fixed order.
class Exchange {
 public:
  /// The endpoint, the rounds and the buffer must outlive the exchange.
  Exchange(Endpoint& endpoint, const Rounds& rounds, int tag, std::byte* buffer, DType dtype);

  /// Goes as far as the messages that have arrived allow. True once it is complete.
  bool advance();

  /// The card whose message it lacks, after advance() returned false.
  [[nodiscard]] int awaited_card() const;

 private:
  void send(const Transfer& transfer);
  bool try_receive(const Transfer& transfer);

  Endpoint* endpoint_;
  const Rounds* rounds_;
  int tag_;
  std::byte* buffer_;
  DType dtype_;
  std::size_t round_ = 0;
  std::size_t sent_ = 0;      ///< transfers of this round
  std::size_t received_ = 0;  ///< likewise
};

}  // namespace shardlab
