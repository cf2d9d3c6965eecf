#pragma once

#include <array>
#include <cmath>

#include "model/vision_shape.h"

namespace shardlab {

/// Where a tower's rows are in a square tile. The patches that make one token lie together, and so do the tokens of one
/// window.
class TileLayout {
 public:
  explicit TileLayout(const VisionShape& vision)
      : merge_(vision.merge),
        merged_side_(side_of(merge_)),
        side_(side_of(vision.tokens_per_tile())),
        window_side_(side_of(vision.window / merge_)) {
    // Windows that are no squares, or do not tile the image, are runs of its tokens.
    const bool are_squares =
        window_side_ * window_side_ * merge_ == vision.window && side_ * side_ == vision.tokens_per_tile();
    if (window_side_ == 0 || !are_squares || side_ % window_side_ != 0) window_side_ = side_;
  }

  [[nodiscard]] int64_t tokens_on_a_side() const { return side_; }
  [[nodiscard]] int64_t patches_on_a_side() const { return side_ * merged_side_; }

  /// The number of a row's patch, where the tokens are in raster order.
  [[nodiscard]] int64_t patch_of(int64_t row) const {
    const int64_t window = row / merge_ / (window_side_ * window_side_);
    const int64_t inside = row / merge_ % (window_side_ * window_side_);
    const int64_t across = side_ / window_side_;
    const int64_t token = (window / across * window_side_ + inside / window_side_) * side_ +
                          window % across * window_side_ + inside % window_side_;
    return token * merge_ + row % merge_;
  }

  /// That patch's row and column in the image.
  [[nodiscard]] std::array<int64_t, 2> place_of(int64_t row) const {
    const int64_t token = patch_of(row) / merge_;
    const int64_t part = row % merge_;
    return {token / side_ * merged_side_ + part / merged_side_, token % side_ * merged_side_ + part % merged_side_};
  }

 private:
  static int64_t side_of(int64_t area) { return static_cast<int64_t>(std::ceil(std::sqrt(area))); }

  int64_t merge_;
  int64_t merged_side_;
  int64_t side_;  ///< in tokens, as is the next
  int64_t window_side_;
};

}  // namespace shardlab
