#pragma once

#include "io/document.h"
#include "training/run/attempt.h"
#include "training/run/checkpointer.h"
#include "training/run/emulated_clock.h"
#include "training/run/full_size_memory.h"
#include "training/run/host_memory.h"
#include "training/run/trainer.h"

namespace shardlab {

/// The points inside a step at which a fault can act.
class FaultHooks {
 public:
  virtual ~FaultHooks() = default;

  /// On the cards that really train, which may call it at the same time.
  virtual void after_op(const OpContext& context) = 0;
  /// Whether a fault may have changed one card's copy of a weight, and not the others.
  [[nodiscard]] virtual bool may_have_split_copies() const = 0;

  // On the full-size job
  [[nodiscard]] virtual std::vector<int> cards_with_memory_faults(int cards) const = 0;
  virtual std::optional<FailedAllocation> set_up_memory(FullSizeMemory& memory, bool has_moments) = 0;
  virtual std::optional<FailedAllocation> step_memory(FullSizeMemory& memory, const StepRequest& request,
                                                      StepOutcome outcome) = 0;
  virtual TimedStep time_step(const std::shared_ptr<const CompiledJob>& job, StepOutcome outcome,
                              const std::vector<Bindings>& lengths, const StepTime& healthy) = 0;
};

/// How a resumed run goes on.
struct Resumption {
  std::optional<Scenario> recovered;  ///< the job as recoveries have changed it, if they have
  bool is_seamless = false;           ///< as if it had never stopped, and not as after a restart
  Names notes;
};

/// Given a checkpoint's history, and the faults that a later failure recorded; either may be null. It is asked again if
/// that checkpoint proves damaged, and may itself throw Damaged.
using Recall = std::function<Resumption(const nlohmann::json& history, const nlohmann::json& failure)>;

/// A job as it runs. The trainer gives the numbers. The full-size program gives the clock, and its memory is replayed
/// beside a miniature, so that the job runs out of memory where it would on the cards.
class TrainingJob {
 public:
  /// The host memory that the caller needs in one process, beside the cards of the job that is trained.
  using ExtraHostBytes = std::function<int64_t(const CompiledJob& trained)>;

  /// With `recall` it resumes. The scenario and the hooks must outlive it. Throws InputError if the hosts or
  /// `checkpoint.dir` cannot take it.
  TrainingJob(const Scenario& scenario, Processes& processes, const Recall& recall, FaultHooks& faults,
              ExtraHostBytes extra_host_bytes);

  /// Due after construction and after each reload().
  Attempt set_up();
  [[nodiscard]] bool is_set_up() const { return is_set_up_; }
  [[nodiscard]] StepRequest next_orders() const;
  Attempt run_step(const StepRequest& request);
  /// Counts the step that was last attempted as done.
  void accept_step();
  /// It has no tensors before step 1.
  Snapshot snapshot();
  void save_checkpoint(const nlohmann::json& history, bool at_end);
  /// For a later resume. A directory that cannot take it gives a note, so that the run's own failure is still told.
  void save_failure(const nlohmann::json& faults);
  /// As Checkpointer::rewind().
  const Snapshot* rewind(std::size_t count) { return checkpoints_.rewind(count, notes_); }

  /// Rebuilds the cards from a snapshot, or with none, from where the run began.
  void reload(const std::optional<Snapshot>& snapshot, bool from_storage = false);
  /// Compiles another plan, for the next reload(). Throws InputError if the hosts have no room for it.
  void switch_to(Scenario scenario);
  /// With null, the allocators start afresh at the next set-up.
  void replace_memory(std::unique_ptr<FullSizeMemory> memory) { memory_ = std::move(memory); }

  [[nodiscard]] const Scenario& initial_scenario() const { return initial_; }
  /// Under the current plan.
  [[nodiscard]] const std::shared_ptr<const CompiledJob>& full_size() const { return full_; }
  [[nodiscard]] const Scenario& scenario() const { return full_->scenario; }
  /// What the user should know of the checkpoints, since the last call.
  Names take_notes() { return std::exchange(notes_, {}); }
  [[nodiscard]] bool has_memory_faults() const;
  /// False where the executor's own allocators are the full-size job's.
  [[nodiscard]] bool replays_memory() const { return miniature_ || has_memory_faults(); }
  /// Adam's count in the state that the cards were last loaded from.
  [[nodiscard]] int64_t updates_loaded() const { return updates_loaded_; }
  /// The emulated time to write or read a checkpoint.
  [[nodiscard]] double storage_seconds() const;
  [[nodiscard]] RunClock clock_totals() const { return clock_.totals(initial_step_s_); }

  Trainer& trainer() { return *trainer_; }
  Executor& executor() { return trainer_->executor(); }
  FullSizeMemory& memory() { return *memory_; }
  TrainingProgress& progress() { return progress_; }
  Checkpointer& checkpoints() { return checkpoints_; }
  EmulatedClock& clock() { return clock_; }

 private:
  void resume_from_store(const Recall& recall);
  std::optional<WholeState> first_state();
  void require_host_memory(bool resumes, std::string_view subject) const;
  const StepTime& healthy_time(StepOutcome outcome, const std::vector<Bindings>& lengths);
  double typical_step_s() { return healthy_time({}, full_->program.slowest).step_s; }

  const Scenario& initial_;
  Processes& processes_;
  FaultHooks& faults_;
  ExtraHostBytes extra_host_bytes_;
  HostMemoryBudget host_memory_;
  Checkpointer checkpoints_;
  std::optional<MiniatureSize> miniature_;
  int resumed_step_ = 0;
  std::optional<WholeState> resumed_;  ///< what this process's cards need, until they take it
  Names notes_;
  TrainingProgress progress_;
  int64_t updates_loaded_ = 0;

  std::shared_ptr<const CompiledJob> full_;
  std::unique_ptr<Trainer> trainer_;
  std::unique_ptr<FullSizeMemory> memory_;
  bool is_set_up_ = false;

  EmulatedClock clock_;
  std::map<std::tuple<bool, bool, std::vector<Bindings>>, StepTime> healthy_times_;  ///< under the current plan
  double initial_step_s_ = 0;
  double batch_work_ = 1;  ///< of the last attempt, over that of a typical batch; 0 if it was not finite
};

}  // namespace shardlab
