#pragma once

#include <vector>

#include "core/dtype.h"

namespace shardlab {

enum class CollectiveKind : std::uint8_t { all_reduce, reduce_scatter, all_gather };

/// A collective works in place on the full buffer of `elements`. Of p ranks, rank r owns chunk r: where reduce-scatter
/// leaves its sum (the rest is then scratch), and where all-gather finds its part. For those two, p divides `elements`.
struct Collective {
  CollectiveKind kind = CollectiveKind::all_reduce;
  int64_t elements = 0;
  DType dtype = DType::fp32;
};

struct Round;

/// One card's part in a collective.
using Rounds = std::vector<Round>;

}  // namespace shardlab
