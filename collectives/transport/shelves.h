#pragma once

#include <mpi.h>

#include <map>
#include <mutex>

#include "collectives/transport/transport.h"

namespace shardlab {

/// Memory that the processes of a host share for long messages. The sender copies a message onto its own shelf, MPI
/// carries only the place, and the receiver reads or reduces it where it lies: one copy, where MPI would need three.
/// Any thread may put and collect.
class Shelves {
 public:
  /// A shorter message is cheaper to send whole.
  static constexpr std::size_t kShortestBytes = std::size_t{16} << 10U;

  /// The processes of `host` make it together. `ranks` are theirs in the world, which has `everyone`.
  Shelves(MPI_Comm host, const std::vector<int>& ranks, int everyone);

  /// The place of the copy. Nothing if the message must travel through MPI: it is short, the shelf is
  /// full, or `reader` cannot see it.
  std::optional<std::size_t> put(int reader, std::span<const std::byte> bytes);

  /// The place is free again once the parcel is gone.
  [[nodiscard]] Parcel collect(int sender, std::size_t place, std::size_t bytes) const;

 private:
  std::optional<std::size_t> reserve(std::size_t bytes);

  std::size_t shelf_bytes_;
  std::shared_ptr<std::byte> own_;
  std::vector<std::shared_ptr<std::byte>> by_rank_;  ///< null where the shelf cannot be seen
  std::mutex mutex_;
  std::map<std::size_t, std::size_t> ends_;  ///< of the places in use
};

}  // namespace shardlab
