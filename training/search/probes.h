// A probe is the real model, compiled under a plan that has the same blocks as many others. Each is compiled once.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "scenario/scenario.h"
#include "training/search/loads.h"

namespace shardlab::search {

/// Between them, these have every block of a plan.
struct PlanLoads {
  const StepLoads* kept = nullptr;        ///< of the activations, where no whole layer is recomputed
  const StepLoads* recomputed = nullptr;  ///< and where each is, if the plan recomputes any
  const StepLoads* state = nullptr;       ///< null for a bound of the passes alone
  const StepLoads* leanest =
      nullptr;  ///< as `kept`, with any saver of only some layers on in all; `kept` has it in none
};

using ProbeKey = std::array<int, 32>;

/// Safe to call from many threads.
class Probes {
 public:
  explicit Probes(Scenario scenario) : scenario_(std::move(scenario)) {}

  PlanLoads loads(const Plan& plan);
  /// Without full recompute or activation offload, which only add work.
  const StepLoads& plain_activations(Plan plan);
  /// They take no longer than those, and may be of a probe that other plans need anyway.
  const StepLoads& quickest_activations(Plan plan);
  /// Whether the plans of one pipeline may differ in those.
  [[nodiscard]] bool activations_follow_sharding() const;
  const StepLoads& state(Plan plan);
  /// For any program on the plan's mesh. They remember what they have priced.
  const Links& links(const Plan& plan, const Program& program);

 private:
  struct KeyHash {
    std::size_t operator()(const ProbeKey& key) const {
      return std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), sizeof(key)});
    }
  };

  /// Makes each value once, while other threads make others.
  template <typename Value>
  class Memo {
   public:
    template <typename Make>
    Value& get(const ProbeKey& key, Make make) {
      std::unique_lock lock(mutex_);
      auto& [once, value] = entries_[key];
      lock.unlock();
      std::call_once(once, [&, &made = value] { made = make(); });
      return value;
    }

   private:
    std::mutex mutex_;
    std::unordered_map<ProbeKey, std::pair<std::once_flag, Value>, KeyHash> entries_;
  };

  const StepLoads& activations(Plan plan);
  /// A step of one micro-batch may adopt autograd's gradients, and so be spared the work of adding them.
  const StepLoads& read(Plan plan, Blocks blocks, bool adopts_gradients = false);
  [[nodiscard]] Scenario probe_for(Plan plan, Blocks blocks, bool adopts_gradients) const;

  Scenario scenario_;
  std::once_flag has_first_links_;
  std::optional<Links> first_links_;  ///< all others share its topology and the groups that have been priced
  Memo<std::unique_ptr<Links>> links_;
  Memo<StepLoads> loads_;
};

}  // namespace shardlab::search
