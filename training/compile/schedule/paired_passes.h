#pragma once

#include <span>

#include "training/compile/draft.h"

namespace shardlab {

/// A block's ops, cut just before each wait for tokens that travel to or from the experts.
std::vector<std::span<const Op>> cut_at_exchanges(const Program& program, const Ops& ops);

/// Makes the routines that interleave one micro-batch's forward pass with another's backward pass.
class PairedPasses {
 public:
  explicit PairedPasses(Draft& draft) : draft_(draft) {}

  int routine_of(int forward, int backward);

 private:
  /// What a pass runs from one of its waits to the next.
  std::vector<Routine> turns_of(int routine, bool for_partner);
  const std::vector<int>& parts_of(int block);

  Draft& draft_;
  std::map<int, std::vector<int>> parts_;  ///< by block; all stages share them
  std::map<std::pair<int, int>, int> routines_;
};

}  // namespace shardlab
