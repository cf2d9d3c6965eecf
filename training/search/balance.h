#pragma once

#include "scenario/scenario.h"

namespace shardlab::search {

/// How long a micro-batch takes in each part of a model.
struct PartSeconds {
  double before = 0;  ///< the embedding, and any vision tower
  std::vector<double> layers;
  double after = 0;  ///< the head, with any layers of multi-token prediction

  /// As how many mean layers the embedding and the head count.
  [[nodiscard]] double ends_in_layers() const;
};

/// The layers of each of the plan's chunks, in the model's order, that even out the stages' work and then the chunks'.
/// Each chunk gets `fewest` or more, for which there must be enough.
std::vector<int> balanced_chunks(const Plan& plan, const PartSeconds& parts, int fewest);

}  // namespace shardlab::search
