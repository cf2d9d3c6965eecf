#pragma once

#include "training/resilience/faults/memory_faults.h"
#include "training/run/training_job.h"

namespace shardlab {

/// A collective runs at the pace of its slowest link, so one slow link is as bad as all of its kind.
void slow_down(CardSpec& card, const Fault& fault);

/// Applies the scenario's faults: to the values of the cards that train, and to the full-size job's memory and time.
class FaultInjector final : public FaultHooks {
 public:
  /// The scenario must outlive it.
  explicit FaultInjector(const Scenario& scenario) : schedule_(scenario) {}

  /// Draws the faults of the step that is about to run. They stay active until end_attempt().
  void begin_attempt(TrainingJob& job, StepRequest& request);
  void end_attempt();

  [[nodiscard]] const ActiveFaults& active() const { return active_; }
  [[nodiscard]] bool has(FaultKind kind) const {
    return std::ranges::any_of(active_, [&](const ActiveFault& active) { return active.is(kind); });
  }
  /// An event for each fault that began in this attempt.
  [[nodiscard]] std::vector<Event> events(Trainer& trainer) const;
  /// Of the full-size cards that a trained one stands for, the one with a new fault, or else the first.
  [[nodiscard]] int full_size_card(const Trainer& trainer, int trained_card) const;
  [[nodiscard]] double length_factor() const { return length_factor_of(active_); }
  FaultSchedule& schedule() { return schedule_; }
  MemoryFaults& memory() { return memory_; }
  /// The next allocators to start, for a job of so many cards, go through all that.
  void resume_memory(MemoryJournal journal, int cards) { resumed_memory_ = {std::move(journal), cards}; }

  void after_op(const OpContext& context) override;
  [[nodiscard]] bool may_have_split_copies() const override { return schedule_.has_struck(FaultKind::bit_flip); }
  [[nodiscard]] std::vector<int> cards_with_memory_faults(int cards) const override {
    return schedule_.cards_with_memory_faults(cards);
  }
  std::optional<FailedAllocation> set_up_memory(FullSizeMemory& memory, bool has_moments) override;
  std::optional<FailedAllocation> step_memory(FullSizeMemory& memory, const StepRequest& request,
                                              StepOutcome outcome) override {
    return memory_.run_step(memory, active_, request.step, request.batch, outcome);
  }
  TimedStep time_step(const std::shared_ptr<const CompiledJob>& job, StepOutcome outcome,
                      const std::vector<Bindings>& lengths, const StepTime& healthy) override;

 private:
  /// A value that is to turn to NaN or infinity, on a card that really trains.
  struct Target {
    FaultKind kind = FaultKind::nan_gradient;
    int card = 0;
    double factor = 1;
    bool is_hit = false;
  };

  using SlowCards = std::vector<std::pair<const Fault*, int>>;

  FaultSchedule schedule_;
  ActiveFaults active_;
  std::vector<Target> targets_;  ///< cards run at the same time, and each changes only its own
  MemoryFaults memory_;
  std::optional<std::pair<MemoryJournal, int>> resumed_memory_;
  /// A fault that lasts gives the same step many times, so each is timed once.
  std::map<std::tuple<std::shared_ptr<const CompiledJob>, bool, bool, SlowCards, std::vector<Bindings>>, TimedStep>
      times_;
};

}  // namespace shardlab
