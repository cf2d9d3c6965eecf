#pragma once

#include "hardware/allocator.h"
#include "hardware/card.h"

namespace shardlab {

struct Cluster {
  CardSpec card;  ///< with the scenario's `hbm` and `network_per_node` applied
  int cards = 8;
  int cards_per_node = 8;
  AllocatorKind allocator = AllocatorKind::caching;

  [[nodiscard]] AllocatorSettings allocator_settings(int64_t capacity_bytes) const {
    return {allocator, capacity_bytes, card.allocation_padding_bytes, card.expandable_alignment_bytes};
  }
};

}  // namespace shardlab
