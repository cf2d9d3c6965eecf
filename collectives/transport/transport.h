#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace shardlab {

/// Messages on one channel arrive in the order sent.
struct Channel {
  int from = 0;
  int to = 0;
  int tag = 0;
};

using Payload = std::vector<std::byte>;

/// A message between cards. `owner` keeps its bytes alive, on the heap or in a shared buffer pool.
struct ReceivedMessage {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;
};

class Transport {
 public:
  virtual ~Transport() = default;

  /// Copies the bytes, and never waits.
  virtual void send(const Channel& channel, std::span<const std::byte> bytes) = 0;
  /// Nothing if the next message has not arrived.
  virtual std::optional<ReceivedMessage> try_receive(const Channel& channel) = 0;
};

}  // namespace shardlab
