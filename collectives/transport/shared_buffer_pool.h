#pragma once

#include <map>
#include <mutex>

#include "collectives/transport/open_mpi.h"
#include "collectives/transport/transport.h"

namespace shardlab {

/// Shared memory for long messages between the processes of a host. The sender copies a message into its own pool, MPI
/// carries only the offset, and the receiver reads it in place: one copy, where MPI would need three. Thread-safe.
class SharedBufferPool {
 public:
  /// A shorter message is cheaper to send whole.
  static constexpr std::size_t kMinBytes = std::size_t{16} << 10U;

  /// A collective call on `host`. `ranks` are the world ranks of its processes.
  SharedBufferPool(open_mpi::Handle host, const std::vector<int>& ranks, int world_size);

  /// Copies the bytes in, and returns their offset. Returns nothing if the message must go through MPI: it is short,
  /// the pool is full, or `reader` has not mapped it.
  std::optional<std::size_t> put(int reader, std::span<const std::byte> bytes);

  /// The sender may reuse the buffer once the result is destroyed.
  [[nodiscard]] ReceivedMessage view(int sender, std::size_t offset, std::size_t bytes) const;

 private:
  std::optional<std::size_t> reserve(std::size_t bytes);

  std::size_t pool_bytes_;
  std::shared_ptr<std::byte> own_;
  std::vector<std::shared_ptr<std::byte>> by_rank_;  ///< null where that rank's pool is not mapped
  std::mutex mutex_;
  std::map<std::size_t, std::size_t> ends_;  ///< of the buffers in use, by offset
};

}  // namespace shardlab
