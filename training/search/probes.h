// What the blocks of a plan cost, read from a program with one layer on each stage. Many plans share one probe.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "scenario/scenario.h"
#include "training/predict/links.h"

namespace shardlab::search {

/// A block with nothing else running. The card and the host work side by side, so a pass takes the longer of their
/// sums.
struct BlockTime {
  double card_s = 0;  ///< with its own exposed communication
  double host_s = 0;

  BlockTime operator+(const BlockTime& other) const { return {card_s + other.card_s, host_s + other.host_s}; }
  BlockTime operator*(double times) const { return {card_s * times, host_s * times}; }
};

struct UnitTimes {
  BlockTime forward;
  BlockTime backward;
  BlockTime weight_gradient;  ///< where the schedule defers it

  [[nodiscard]] double card_s() const { return forward.card_s + backward.card_s + weight_gradient.card_s; }
  void add(const UnitTimes& other, double times) {
    *this = {forward + other.forward * times, backward + other.backward * times,
             weight_gradient + other.weight_gradient * times};
  }
};

/// What a layer leaves for its backward pass.
struct Saved {
  double bytes = 0;
  double offload_s = 0;
  double fetch_s = 0;
};

/// For one micro-batch.
struct PassCosts {
  UnitTimes embedding;  ///< with any vision tower
  UnitTimes layer;
  UnitTimes head;
  BlockTime replay;
  Saved saved;
  Saved checkpoint;  ///< in its place, by a recomputed layer
  double tower_s = 0;
};

/// Of one layer, on the stream that is busiest with it, except where a name says otherwise.
struct StateCosts {
  double gather_s = 0;
  double regather_s = 0;  ///< for the backward pass
  double scatter_s = 0;
  double regather_and_scatter_s = 0;
  double accumulate_s = 0;  ///< on the compute stream, for each micro-batch
  double reduce_s = 0;
  double refresh_s = 0;
  double update_s = 0;
  int64_t embedding_bytes = 0;
  int64_t layer_bytes = 0;
  int64_t head_bytes = 0;
};

/// Safe to call from many threads.
class Probes {
 public:
  explicit Probes(Scenario scenario) : scenario_(std::move(scenario)) {}

  const PassCosts& passes(const Plan& plan);
  const StateCosts& state(const Plan& plan);

 private:
  using Key = std::array<int, 9>;

  /// Makes each value once, while other threads make others.
  template <typename Value>
  class Memo {
   public:
    template <typename Make>
    Value& get(const Key& key, Make make) {
      std::unique_lock lock(mutex_);
      auto& [once, value] = entries_[key];
      lock.unlock();
      std::call_once(once, [&, &made = value] { made = make(); });
      return value;
    }

   private:
    std::mutex mutex_;
    std::map<Key, std::pair<std::once_flag, Value>> entries_;
  };

  [[nodiscard]] Program compile_probe(Plan plan, bool for_state) const;
  /// Probes on one mesh share its links, which remember what they have priced.
  const Links& links_for(const Plan& plan, const Program& program);

  Scenario scenario_;
  Memo<std::unique_ptr<Links>> links_;
  Memo<PassCosts> passes_;
  Memo<StateCosts> states_;
};

}  // namespace shardlab::search
