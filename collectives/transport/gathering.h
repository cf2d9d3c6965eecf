#pragma once

#include <string>
#include <vector>

#include "collectives/transport/courier.h"

namespace shardlab {

/// An all-gather of the emulator's own bytes that never blocks: each process reports to rank 0, which answers them all.
/// Every process takes part in the same gatherings in the same order, one at a time.
class Gathering {
 public:
  Gathering(Courier& courier, const std::string& own);

  /// Every process's bytes by rank, once the courier has brought them.
  std::optional<std::vector<std::string>> try_finish();

 private:
  std::optional<Payload> collect_and_answer();

  Courier* courier_;
  Payload reports_;
  int reported_ = 1;
};

}  // namespace shardlab
