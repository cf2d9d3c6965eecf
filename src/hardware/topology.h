#pragma once

#include <array>

#include "hardware/cluster.h"

namespace shardlab {

enum class LinkClass : std::uint8_t { card_link, pcie, network };
inline constexpr std::size_t kLinkClasses = 3;

template <typename T>
using PerLinkClass = std::array<T, kLinkClasses>;

/// The graph of links between a cluster's cards and hosts.
class Topology {
 public:
  explicit Topology(const Cluster& cluster);

  /// The kind of link that bytes from one card to another are counted on.
  [[nodiscard]] LinkClass link_class(int from, int to) const;
};

}  // namespace shardlab
