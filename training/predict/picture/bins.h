#pragma once

#include <algorithm>

namespace shardlab {

/// Equal parts of a step.
struct Bins {
  double step_s = 0;
  int count = 1;

  /// Calls visit(bin, the share of it that is covered) for each bin that a stretch touches, even one of no length.
  template <typename Visit>
  void for_each(double start_s, double end_s, Visit visit) const {
    const double start = start_s / step_s * count;
    const double end = end_s / step_s * count;
    const int last = std::min(count - 1, static_cast<int>(end));
    for (int bin = std::min(last, static_cast<int>(start)); bin <= last; ++bin) {
      visit(bin, std::max(0.0, std::min<double>(end, bin + 1) - std::max<double>(start, bin)));
    }
  }
};

}  // namespace shardlab
