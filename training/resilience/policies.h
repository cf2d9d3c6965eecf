#pragma once

#include "training/resilience/ladder.h"
#include "training/resilience/live_job.h"

namespace shardlab {

enum class Trouble : std::uint8_t { out_of_memory, non_finite, spike, card_loss, hang };

/// What a policy did about a failed attempt.
struct Response {
  Policy policy = Policy::ignore;
  std::string text;
};

/// A run's lists of policies. Every process sees the same attempts, and so makes the same choice.
class Policies {
 public:
  explicit Policies(const Recovery& settings);

  [[nodiscard]] bool covers(Trouble trouble) const { return !ladder(trouble).empty(); }
  [[nodiscard]] bool would_ignore(Trouble trouble) const { return ladder(trouble).current() == Policy::ignore; }

  /// Applies the first policy that has something left to try. Nothing if none has.
  std::optional<Response> respond(Trouble trouble, const Attempt& attempt, LiveJob& job);
  void record_clean_step(int step);

 private:
  [[nodiscard]] const Ladder& ladder(Trouble trouble) const { return ladders_.at(static_cast<std::size_t>(trouble)); }
  std::optional<std::string> apply(Policy policy, Trouble trouble, const Attempt& attempt, LiveJob& job);
  std::optional<std::string> drop_update(Policy policy, const Attempt& attempt, LiveJob& job) const;
  std::optional<std::string> start_again(Policy policy, Trouble trouble, LiveJob& job);

  const Recovery& settings_;
  std::array<Ladder, 5> ladders_;  ///< by trouble
  int recoveries_ = 0;
  int spares_used_ = 0;
};

}  // namespace shardlab
