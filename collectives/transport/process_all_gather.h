#pragma once

#include <string>
#include <vector>

#include "collectives/transport/mpi_transport.h"

namespace shardlab {

/// A non-blocking all-gather of the emulator's own data: each process sends to rank 0, which broadcasts the result. All
/// processes must start the same all-gathers in the same order, one at a time.
class ProcessAllGather {
 public:
  ProcessAllGather(MpiTransport& mpi, const std::string& own);

  /// Every process's bytes by rank, or nothing if they have not all arrived.
  std::optional<std::vector<std::string>> try_finish();

 private:
  std::optional<Payload> gather_and_broadcast();

  MpiTransport* mpi_;
  Payload reports_;
  int reported_ = 1;
};

}  // namespace shardlab
