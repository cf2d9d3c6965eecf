#pragma once

#include <cmath>

namespace shardlab {

/// The expected largest of `count` standard normal draws: Blom's plotting position, through Tukey's lambda
/// distribution.
inline double expected_largest_normal(double count) {
  const double share_below = (count - 0.375) / (count + 0.25);
  return 4.91 * (std::pow(share_below, 0.14) - std::pow(1 - share_below, 0.14));
}

}  // namespace shardlab
