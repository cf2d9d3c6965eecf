#include "training/resilience/live_job.h"

#include <algorithm>
#include <cmath>

#include "training/pitfalls/swaps.h"
#include "training/resilience/costs.h"

namespace shardlab {
namespace {

bool may_roll_back(const Recovery& recovery) {
  const auto rolls_back = [](Policy policy) {
    return policy == Policy::rollback || policy == Policy::rollback_skip_data || policy == Policy::restart ||
           policy == Policy::shrink;
  };
  return std::ranges::any_of(
      std::array{&recovery.on_oom, &recovery.on_nan, &recovery.on_spike, &recovery.on_card_loss, &recovery.on_hang},
      [&](const std::vector<Policy>* policies) { return std::ranges::any_of(*policies, rolls_back); });
}

}  // namespace

LiveJob::LiveJob(const Scenario& scenario, Processes& processes, bool resume, std::vector<std::string>& notes)
    : original_(scenario), processes_(processes), host_room_(processes), faults_(scenario) {
  use(scenario);
  if (needs_miniature(scenario, full_->program)) miniature_ = size_of_miniature(miniature_of(scenario));
  host_room_.require(*job_to_train(full_, miniature_), miniature_.has_value(), resume, "this job",
                     inspects_next_step());
  if (resume) resume_from_store(notes);
  healthy_step_s_ = timer_->time({}, {}).time.step_s;
  reload(std::nullopt, true);
  // Last, so that a run that is refused leaves no directory behind.
  if (!resume && !scenario.checkpoint.dir.empty())
    store_ = std::make_unique<CheckpointStore>(scenario, processes, false);
}

void LiveJob::resume_from_store(std::vector<std::string>& notes) {
  store_ = std::make_unique<CheckpointStore>(original_, processes_, true);
  std::optional<LoadedCheckpoint> loaded = store_->load_latest(notes);
  if (!loaded) return;
  miniature_ = loaded->miniature;
  const std::shared_ptr<const Compiled> trained = job_to_train(full_, miniature_);
  host_room_.require(*trained, miniature_.has_value(), true, "the checkpoint's model");
  require_trained_parameters(trained->program, loaded->state);
  progress_ = loaded->state.progress;
  saved_step_ = progress_.step;
  resumed_ = std::move(loaded->state);
  wait(storage_seconds());
}

void LiveJob::use(Scenario scenario) {
  scenario.recovery.detect = original_.recovery.detect.value_or(
      !original_.faults.empty() || !original_.pitfalls.empty() || original_.recovery.has_policies());
  memory_before_attempt_.reset();
  memory_.reset();
  full_ = std::make_shared<const Compiled>(std::move(scenario));
  timer_ = std::make_unique<StepTimer>(*full_);
}

void LiveJob::switch_to(Scenario scenario) {
  use(std::move(scenario));
  host_room_.require(*job_to_train(full_, miniature_), miniature_.has_value(), true, "the job as a recovery changed it",
                     inspects_next_step());
}

void LiveJob::reload(const std::optional<Snapshot>& snapshot, bool from_storage) {
  trainer_.reset();
  std::optional<WholeState> state = snapshot ? assemble(*snapshot, processes_) : resumed_;
  updates_saved_ = state ? state->progress.updates : 0;
  if (state && from_storage && original_.has(PitfallKind::weights_only_resume)) keep_only_weights(*state);
  if (state) {
    progress_.step = state->progress.step;
    progress_.updates = state->progress.updates;
    progress_.batches_skipped = state->progress.batches_skipped;
    progress_.scaler = state->progress.scaler;
    progress_.recent_losses = state->progress.recent_losses;
  }
  work_by_step_.erase(work_by_step_.upper_bound(progress_.step), work_by_step_.end());
  before_attempt_ = snapshot;
  trainer_ = std::make_unique<Trainer>(full_, miniature_, std::move(state), processes_);
  is_set_up_ = false;
}

Attempt LiveJob::set_up() {
  Attempt attempt{.report = trainer_->set_up()};
  if (!memory_) {
    memory_ = std::make_unique<FullSizeMemory>(*full_, faults_.cards_with_memory_faults(full_->scenario.cluster.cards));
    const std::optional<FailedAllocation> failure = memory_->set_up(progress_.updates > 0, leaks_);
    if (!attempt.report.failed_allocation) attempt.report.failed_allocation = failure;
  }
  if (miniature_) attempt.report.memory = memory_->summary();
  if (attempt.report.failed_allocation) return attempt;
  is_set_up_ = true;
  if (may_roll_back(original_.recovery) && checkpoints_.empty()) checkpoints_.push_back(snapshot());
  resumed_.reset();
  return attempt;
}

StepOrders LiveJob::orders_for(int step) const {
  const Recovery& recovery = original_.recovery;
  StepOrders orders{.step = step, .batch = step + progress_.batches_skipped, .lr_factor = progress_.lr_factor};
  if (const int since = step - progress_.rewarm_from; progress_.rewarm_from > 0 && since > 0) {
    orders.lr_factor *= std::min(1.0, static_cast<double>(since) / recovery.rewarm_steps);
  }
  if (progress_.clips_tightly) orders.clip_factor = recovery.clip_factor;
  return orders;
}

Attempt LiveJob::attempt(bool applies_non_finite) {
  if (!is_set_up_) return set_up();
  if (original_.recovery.has_policies()) {
    before_attempt_ = snapshot();
    memory_before_attempt_ = std::make_unique<FullSizeMemory>(*memory_);
  }
  StepOrders orders = orders_for(progress_.step + 1);
  orders.applies_non_finite = applies_non_finite;
  orders.inspects = inspects_next_step();
  const int cards = full_->scenario.cluster.cards;
  Attempt attempt{orders.step, faults_.draw(orders.step, orders.batch, cards)};
  StepReport& report = attempt.report = trainer_->run_step(orders, attempt.strikes);

  attempt.orders = orders;
  const bool finished = !report.failed_allocation && !report.is_stalled;
  if (finished && replayed_memory() != nullptr) {
    report.failed_allocation = memory_->run_step(orders.step, orders.batch, report.outcome, attempt.strikes);
    report.memory = memory_->summary();
  } else if (miniature_) {
    report.memory = memory_->summary();
  }
  has_inspected_ |= finished && !report.failed_allocation && std::isfinite(report.record.grad_norm);
  attempt.timed = timer_->time(finished ? report.outcome : StepOutcome{}, attempt.strikes, orders.batch);
  const bool learns = std::isfinite(report.record.loss) && std::isfinite(report.record.grad_norm);
  batch_work_ = learns ? attempt.timed.healthy.step_s / timer_->time({}, {}).time.step_s : 0;
  report.record.step_s = attempt.timed.time.step_s;
  report.record.peak_reserved_bytes = report.memory.peak_reserved;
  report.record.ended_s = clock_.total_s += report.record.step_s;
  return attempt;
}

void LiveJob::accept_step() {
  ++progress_.step;
  const ControlState control = trainer_->executor().control_state();
  if (control.updates > progress_.updates) work_by_step_[progress_.step] = batch_work_;
  progress_.updates = control.updates;
  progress_.scaler = control.scaler;
}

bool LiveJob::is_checkpoint_due(bool at_end) const {
  if (saved_step_ == progress_.step || (!store_ && (at_end || !may_roll_back(original_.recovery)))) return false;
  return at_end || owes_checkpoint_ || progress_.step % original_.checkpoint.every == 0;
}

double LiveJob::checkpoint() {
  owes_checkpoint_ = false;
  Snapshot taken = snapshot();
  if (store_) store_->save(taken, miniature_);
  saved_step_ = progress_.step;
  if (may_roll_back(original_.recovery)) checkpoints_.push_back(std::move(taken));
  if (std::ssize(checkpoints_) > original_.checkpoint.keep) checkpoints_.pop_front();
  clock_.checkpoint_s += storage_seconds();
  clock_.total_s += storage_seconds();
  return storage_seconds();
}

void LiveJob::undo_attempt() {
  memory_ = std::move(memory_before_attempt_);
  reload(std::optional(before_attempt_));
}

void LiveJob::change(Scenario scenario, bool restarts) {
  if (memory_before_attempt_) leaks_ = memory_before_attempt_->leaks();
  if (restarts) leaks_.clear();
  const bool has_state = progress_.step > 0;
  if (restarts) wait(restart_seconds() + (has_state ? 2 * storage_seconds() : 0));
  switch_to(std::move(scenario));
  reload(std::optional(before_attempt_));
}

bool LiveJob::roll_back(std::size_t age, std::optional<Scenario> restart_as) {
  if (age >= checkpoints_.size()) return false;
  checkpoints_.resize(checkpoints_.size() - age);
  const Snapshot& target = checkpoints_.back();
  if (restart_as) {
    wait(restart_seconds());
    leaks_.clear();
    switch_to(std::move(*restart_as));
  } else if (memory_ && (target.progress.updates > 0) != (progress_.updates > 0)) {
    // The moments come or go with the state.
    leaks_ = memory_->leaks();
    memory_.reset();
  } else {
    memory_ = std::move(memory_before_attempt_);
  }
  wait(storage_seconds());
  saved_step_ = target.progress.step;
  owes_checkpoint_ = false;
  reload(target, restart_as.has_value());
  return true;
}

void LiveJob::wait(double seconds) {
  clock_.recovery_s += seconds;
  clock_.total_s += seconds;
}

int64_t LiveJob::leaked_bytes() const {
  int64_t most = 0;
  for (const auto& [card, bytes] : memory_ ? memory_->leaks() : leaks_) most = std::max(most, bytes);
  return most;
}

double LiveJob::storage_seconds() const {
  return checkpoint_seconds(original_.checkpoint, full_->program.trainable_parameters);
}

double LiveJob::restart_seconds() const {
  const Program& program = full_->program;
  return original_.recovery.restart_s +
         frozen_load_seconds(original_, program.model_parameters, program.trainable_parameters);
}

RunClock LiveJob::clock() const {
  RunClock clock = clock_;
  const double stepping_s = std::max(0.0, clock.total_s - clock.checkpoint_s - clock.recovery_s);
  double work = 0;
  for (const auto& [step, batch_work] : work_by_step_) work += batch_work;
  clock.useful_s = std::min(stepping_s, work * healthy_step_s_);
  clock.wasted_s = stepping_s - clock.useful_s;
  return clock;
}

}  // namespace shardlab
