#pragma once

#include <string>

#include "core/dtype.h"

namespace shardlab {

/// A card and the node that it comes in, as a card file describes them.
struct CardSpec {
  std::string name;
  bool has_bf16 = true;
  int cards_per_node = 8;
  int64_t usable_hbm_bytes = 0;          ///< what the runtime leaves to the framework and the communicators
  int64_t allocation_padding_bytes = 0;  ///< added to each request before it is rounded
  int64_t communicator_bytes = 0;        ///< held outside the allocator by each group that a card is in
  int64_t p2p_communicator_bytes = 0;    ///< likewise for each pipeline neighbour
  double host_launch_s = 0;              ///< host time to launch one op
  double network_bytes_per_s = 0;        ///< nominal, for one card

  [[nodiscard]] double matrix_peak_flops(DType dtype) const;
};

}  // namespace shardlab
