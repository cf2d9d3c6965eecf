#pragma once

#include <optional>

#include "core/units.h"
#include "hardware/algorithm.h"
#include "hardware/allocator_settings.h"
#include "hardware/card.h"

namespace shardlab {

struct Cluster {
  CardSpec card;  ///< with the scenario's `hbm` and `network_per_node` applied
  int cards = 8;
  int cards_per_node = 8;
  AllocatorKind allocator = AllocatorKind::caching;
  std::optional<int> max_split_mib;
  std::optional<int> hccl_buffer_mib;      ///< as set; `card` has the effect
  std::optional<int> p2p_hccl_buffer_mib;  ///< likewise
  std::optional<Algorithm> algorithm;      ///< forced on the collectives that it applies to; the rest choose their own
  double oversubscription = 1;  ///< what the cards under a leaf switch can send, over what the switch can pass up
  bool card_links = true;       ///< false leaves the cards of a node with PCIe only
  bool ascend = true;           ///< the card is an Ascend preset, or is from one

  [[nodiscard]] AllocatorSettings allocator_settings(int64_t capacity_bytes) const {
    return {allocator, capacity_bytes, card.allocation_padding_bytes, card.expandable_alignment_bytes,
            max_split_mib.value_or(0) * kMiB};
  }
};

}  // namespace shardlab
