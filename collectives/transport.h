#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace shardlab {

/// Messages on one channel arrive in the order sent.
struct Channel {
  int from = 0;
  int to = 0;
  int tag = 0;
};

using Payload = std::vector<std::byte>;

/// A payload with this much spare capacity is addressed without being copied.
inline constexpr std::size_t kAddressBytes = sizeof(Channel);

class Transport {
 public:
  virtual ~Transport() = default;

  /// Never waits.
  virtual void send(const Channel& channel, Payload payload) = 0;
  /// Nothing if the next message has not arrived.
  virtual std::optional<Payload> try_receive(const Channel& channel) = 0;
};

}  // namespace shardlab
