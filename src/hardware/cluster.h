#pragma once

#include <optional>

#include "hardware/algorithm.h"
#include "hardware/allocator.h"
#include "hardware/card.h"

namespace shardlab {

struct Cluster {
  CardSpec card;  ///< with the scenario's `hbm` and `network_per_node` applied
  int cards = 8;
  int cards_per_node = 8;
  AllocatorKind allocator = AllocatorKind::caching;
  std::optional<Algorithm> algorithm;  ///< forced on the collectives that it applies to; the rest choose their own
  double oversubscription = 1;  ///< what the cards under a leaf switch can send, over what the switch can pass up
  bool card_links = true;       ///< false leaves the cards of a node with PCIe only

  [[nodiscard]] AllocatorSettings allocator_settings(int64_t capacity_bytes) const {
    return {allocator, capacity_bytes, card.allocation_padding_bytes, card.expandable_alignment_bytes};
  }
};

}  // namespace shardlab
