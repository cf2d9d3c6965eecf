// Draws a job from a seed: its model, method, precision and plan, and its faults and policies.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "core/random.h"
#include "tests/support/jobs.h"

namespace shardlab::campaign {

using testing::Settings;
using testing::operator+;  // NOLINT(misc-unused-using-decls)

class Dice {
 public:
  Dice(std::uint64_t seed, std::string_view purpose) : random_(seed, purpose) {}

  std::uint64_t bits() { return random_.bits(next_++); }
  int below(std::size_t count) { return static_cast<int>(bits() % count); }
  bool percent(int chance) { return below(100) < chance; }
  template <typename Value>
  Value pick(std::initializer_list<Value> values) {
    return std::data(values)[below(values.size())];
  }
  /// "key=value"
  template <typename Value>
  std::string set(std::string_view key, std::initializer_list<Value> values) {
    return fmt::format("{}={}", key, pick(values));
  }
  std::string flag(std::string_view key) { return set(key, {true, false}); }

 private:
  RandomStream random_;
  std::uint64_t next_ = 0;
};

/// Each part is settings, as --set takes them.
struct DrawnJob {
  Settings training;  ///< the model, its method, its precision and its card
  Settings plan;
  Settings drill;  ///< faults, policies and checkpoints

  [[nodiscard]] Settings all() const { return training + plan + drill; }
};

Scenario scenario_of(const Settings& settings);

/// Always a valid job.
DrawnJob draw_job(std::uint64_t seed);

/// Another valid plan for it.
Settings draw_plan(Dice& dice, const Settings& training);

}  // namespace shardlab::campaign
