#include "training/checkpoint/needed_shards.h"

#include <algorithm>

#include "training/execute/state/weights.h"

namespace shardlab::checkpoint {
namespace {

using Rectangles = std::vector<Region>;

/// A run of a region's elements is the end of one row, some whole rows, and the start of another.
Rectangles rectangles_of(const Region& region, int64_t first, int64_t count) {
  Rectangles rectangles;
  while (count > 0) {
    const int64_t col = first % region.cols;
    const int64_t cols = std::min(region.cols - col, count);
    const int64_t rows = cols == region.cols ? count / cols : 1;
    rectangles.push_back({region.first_row + first / region.cols, rows, region.first_col + col, cols});
    first += rows * cols;
    count -= rows * cols;
  }
  return rectangles;
}

bool intersect(const Region& a, const Region& b) {
  return std::max(a.first_row, b.first_row) < std::min(a.first_row + a.rows, b.first_row + b.rows) &&
         std::max(a.first_col, b.first_col) < std::min(a.first_col + a.cols, b.first_col + b.cols);
}

/// Elements of the model, by parameter.
class ElementSet {
 public:
  void add(const std::string& name, const Rectangles& rectangles) {
    std::ranges::copy(rectangles, std::back_inserter(by_name_[name]));
  }

  [[nodiscard]] bool meets(const ShardEntry& entry) const {
    const auto own = by_name_.find(entry.name);
    if (own == by_name_.end()) return false;
    const Rectangles stored = rectangles_of(entry.region, entry.first, entry.count);
    return std::ranges::find_first_of(own->second, stored, intersect) != own->second.end();
  }

 private:
  std::map<std::string, Rectangles> by_name_;
};

/// The parameters and their slots, with no values.
WholeState outline_of(const Manifest& manifest) {
  WholeState state{.progress = manifest.progress};
  for (const CardFile& file : manifest.files) {
    for (const ShardEntry& entry : file.shards) {
      WholeParameter& whole = state.parameters[entry.name] = {entry.rows, entry.cols};
      whole.slots.resize(entry.slots_among(manifest.slots));
    }
  }
  return state;
}

}  // namespace

NeedOfShard needed_by(const Program& program, const std::vector<int>& cards, const Manifest& manifest) {
  WholeState outline = outline_of(manifest);
  require_trained_parameters(program, outline);
  const std::vector<TensorIds> loaded = loaded_tensors(program);
  ElementSet updated;
  ElementSet held;
  for (const int card : cards) {
    for (const BucketPlace& place : trained_places(program, card)) {
      for (const SliceRun& run : runs_of_slice(program, place)) {
        updated.add(run.part.name, rectangles_of(run.part.region, run.in_part, run.count));
      }
      const auto is_whole_bucket = [&](TensorId tensor) {
        return program.tensors[tensor].elements({}) == program.buckets[place.bucket].elements;
      };
      if (std::ranges::none_of(loaded[place.bucket], is_whole_bucket)) continue;
      for (const ParameterPart& part : parameter_parts(program, place)) held.add(part.name, {part.region});
    }
  }
  return [updated = std::move(updated), held = std::move(held)](const ShardEntry& entry) {
    if (updated.meets(entry)) return Need::everything;
    return held.meets(entry) ? Need::weights : Need::nothing;
  };
}

}  // namespace shardlab::checkpoint
