#pragma once

#include "hardware/allocator.h"
#include "hardware/card.h"

namespace shardlab {

struct Cluster {
  CardSpec card;  ///< with the scenario's `hbm` and `network_per_node` applied
  int cards = 8;
  int cards_per_node = 8;
  AllocatorKind allocator = AllocatorKind::caching;
};

}  // namespace shardlab
