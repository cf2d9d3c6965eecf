#pragma once

#include <vector>

#include "core/dtype.h"
#include "hardware/algorithm.h"

namespace shardlab {

enum class CollectiveKind : std::uint8_t {
  all_reduce,
  reduce_scatter,
  all_gather,
  /// The buffer is twice `elements` long. Chunk j of its first half goes to rank j, and chunk j of its second half
  /// comes from rank j. The caller copies the card's own chunk across.
  all_to_all,
  broadcast,  ///< from rank 0
  shift,      ///< the whole buffer goes to the next rank, round the group, and is replaced by that of the one before
};

/// Whether the algorithm has a form for this kind of collective, and so can be forced on it.
bool applies_to(Algorithm algorithm, CollectiveKind kind);

/// A collective works in place on the full buffer of `elements`. Of p ranks, rank r owns chunk r: where reduce-scatter
/// leaves its sum (the rest is then scratch), and where all-gather finds its part. For those two and all-to-all,
/// p divides `elements`.
struct Collective {
  CollectiveKind kind = CollectiveKind::all_reduce;
  int64_t elements = 0;
  DType dtype = DType::fp32;
};

/// A range of the buffer that goes to, or comes from, another card.
struct Transfer {
  int peer = 0;  ///< a card, not a rank
  int64_t offset = 0;
  int64_t elements = 0;
  bool reduce = false;  ///< receives only: add rather than overwrite
};

/// A card sends all the sends, copied from the buffer as it then is, and then applies the receives in the order listed.
/// A peer may appear several times, in the same order on both sides. Empty transfers are left out on both sides.
struct Round {
  std::vector<Transfer> sends;
  std::vector<Transfer> receives;
};

/// One card's part in a collective.
using Rounds = std::vector<Round>;

}  // namespace shardlab
