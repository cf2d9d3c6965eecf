// Layers are first dealt as if they were alike. Where they differ, single layers then move while that evens things out.
#include "training/search/balance.h"

#include <algorithm>
#include <numeric>

#include "core/lists.h"
#include "scenario/plan_layers.h"

namespace shardlab::search {
namespace {

/// A move must gain more than rounding can.
constexpr double kLeastGain = 1e-9;

double mean_layer_seconds(const PartSeconds& parts) {
  return std::accumulate(parts.layers.begin(), parts.layers.end(), 0.0) / static_cast<double>(parts.layers.size());
}

class Balance {
 public:
  Balance(const Plan& plan, const PartSeconds& parts, int fewest)
      : parts_(parts), fewest_(fewest), counts_(plan.pp * chunks_per_stage(plan), fewest), places_(plan.pp) {
    for (int place = 0; place < std::ssize(counts_); ++place) places_[stage_of_chunk(plan, place)].push_back(place);
    std::partial_sum(parts.layers.begin(), parts.layers.end(), std::back_inserter(seconds_below_));
    const auto [least_s, most_s] = std::ranges::minmax(parts.layers);
    are_layers_alike_ = most_s - least_s < kLeastGain * most_s;
  }

  std::vector<int> counts() && {
    deal();
    for (bool moved = true; moved;) moved = move_a_layer();
    return std::move(counts_);
  }

 private:
  [[nodiscard]] double end_seconds(int place) const {
    return (place == 0 ? parts_.before : 0) + (place + 1 == std::ssize(counts_) ? parts_.after : 0);
  }

  /// Each goes to the lightest chunk of the lightest stage. Of equals the last takes it: it holds the fewest
  /// micro-batches.
  void deal() {
    const double layer_s = mean_layer_seconds(parts_);
    const auto chunk_work = [&](int place) { return counts_[place] + end_seconds(place) / layer_s; };
    const auto stage_work = [&](const std::vector<int>& places) {
      return std::transform_reduce(places.begin(), places.end(), 0.0, std::plus{}, chunk_work);
    };
    std::vector<double> works = mapped(places_, stage_work);
    for (auto dealt = fewest_ * counts_.size(); dealt < parts_.layers.size(); ++dealt) {
      const auto stage = works.rend() - std::min_element(works.rbegin(), works.rend()) - 1;
      const std::vector<int>& places = places_[stage];
      ++counts_[*std::ranges::min_element(places.rbegin(), places.rend(), {}, chunk_work)];
      works[stage] = stage_work(places);
    }
  }

  [[nodiscard]] std::vector<double> stage_seconds(const std::vector<int>& counts) const {
    std::vector<int> ends = {0};
    std::partial_sum(counts.begin(), counts.end(), std::back_inserter(ends));
    std::vector<double> stages(places_.size());
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      for (const int place : places_[stage])
        stages[stage] += seconds_below_[ends[place + 1]] - seconds_below_[ends[place]] + end_seconds(place);
    }
    return stages;
  }

  /// From the slowest stage to the quickest, if that lowers the sum of the stages' squares. The chunks between the two
  /// shift by a layer, so their work may change too.
  bool move_a_layer() {
    const auto squares = [](const std::vector<double>& each) {
      return std::inner_product(each.begin(), each.end(), each.begin(), 0.0);
    };
    const std::vector<double> stages = stage_seconds(counts_);
    const auto [quickest, slowest] = std::ranges::minmax_element(stages);
    std::vector<int> givers = places_[slowest - stages.begin()];
    std::vector<int> takers = places_[quickest - stages.begin()];
    std::ranges::stable_sort(givers, std::greater{}, [&](int place) { return counts_[place]; });
    std::ranges::stable_sort(takers, {}, [&](int place) { return counts_[place]; });
    for (const int giver : givers) {
      if (counts_[giver] == fewest_) break;
      for (const int taker : takers) {
        std::vector<int> moved = counts_;
        ++moved[taker];
        --moved[giver];
        if (squares(stage_seconds(moved)) <= (1 - kLeastGain) * squares(stages)) {
          counts_ = std::move(moved);
          return true;
        }
        if (are_layers_alike_) return false;  // and so would any other pair of chunks be
      }
    }
    return false;
  }

  const PartSeconds& parts_;
  int fewest_;
  bool are_layers_alike_ = false;
  std::vector<int> counts_;                  ///< by the chunk's place in the model
  std::vector<std::vector<int>> places_;     ///< by stage
  std::vector<double> seconds_below_ = {0};  ///< by layer
};

}  // namespace

double PartSeconds::ends_in_layers() const { return (before + after) / mean_layer_seconds(*this); }

std::vector<int> balanced_chunks(const Plan& plan, const PartSeconds& parts, int fewest) {
  return Balance(plan, parts, fewest).counts();
}

}  // namespace shardlab::search
