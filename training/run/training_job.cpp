#include "training/run/training_job.h"

#include <cmath>

#include "core/errors.h"
#include "training/checkpoint/checkpoint_store.h"
#include "training/checkpoint/needed_shards.h"
#include "training/compile/batch_bindings.h"
#include "training/pitfalls/op_wrappers.h"

namespace shardlab {

TrainingJob::TrainingJob(const Scenario& scenario, Processes& processes, const Recall& recall, FaultHooks& faults,
                         ExtraHostBytes extra_host_bytes)
    : initial_(scenario),
      processes_(processes),
      faults_(faults),
      extra_host_bytes_(std::move(extra_host_bytes)),
      host_memory_(processes),
      checkpoints_(scenario.checkpoint) {
  if (processes.count() > scenario.cluster.cards) {
    refuse("{0} ranks cannot share {1} cards: start at most {1} ranks, or raise cluster.cards", processes.count(),
           scenario.cluster.cards);
  }
  full_ = std::make_shared<const CompiledJob>(scenario);
  if (needs_miniature(scenario, full_->program)) miniature_ = size_of_miniature(miniature_of(scenario));
  const bool resume = recall != nullptr;
  require_host_memory(resume, "this job");
  initial_step_s_ = typical_step_s();
  if (resume) resume_from_store(recall);
  reload(std::nullopt, true);
  // Last, so that a run that is refused leaves no directory behind.
  if (!resume && !scenario.checkpoint.dir.empty())
    checkpoints_.use_store(std::make_unique<CheckpointStore>(scenario, processes, false), 0);
}

void TrainingJob::require_host_memory(bool resumes, std::string_view subject) const {
  const std::shared_ptr<const CompiledJob> trained = job_to_train(full_, miniature_);
  host_memory_.require(*trained, miniature_.has_value(), resumes, subject, extra_host_bytes_(*trained));
}

void TrainingJob::resume_from_store(const Recall& recall) {
  auto store = std::make_unique<CheckpointStore>(initial_, processes_, true);
  const nlohmann::json failure = store->load_failure(notes_);
  const std::shared_ptr<const CompiledJob> as_given = full_;
  Resumption resumption;
  std::optional<LoadedCheckpoint> loaded = store->load_latest(notes_, [&](const checkpoint::Manifest& manifest) {
    resumption = recall(manifest.history, failure);
    full_ = resumption.recovered ? std::make_shared<const CompiledJob>(*resumption.recovered) : as_given;
    miniature_ = manifest.miniature;
    const std::shared_ptr<const CompiledJob> trained = job_to_train(full_, miniature_);
    host_memory_.require(*trained, miniature_.has_value(), true, "the checkpoint's model");
    const std::vector<int> cards = cards_of(processes_, trained->program.mesh.cards());
    return ReadRequest{checkpoint::needed_by(trained->program, cards, manifest),
                       resumption.is_seamless ? cards : std::vector<int>()};
  });
  if (!loaded) resumption = recall({}, failure);
  std::ranges::copy(resumption.notes, std::back_inserter(notes_));
  if (!loaded) return checkpoints_.use_store(std::move(store), 0);
  healthy_times_.clear();
  progress_ = loaded->state.progress;
  resumed_step_ = progress_.step;
  resumed_ = std::move(loaded->state);
  clock_.add_recovery(storage_seconds());
  checkpoints_.use_store(std::move(store), resumed_step_, std::move(loaded->course.rollback_steps));
}

/// If the first set-up fails and a recovery changes the plan, the cards need other shards.
std::optional<WholeState> TrainingJob::first_state() {
  if (resumed_ || resumed_step_ == 0) return std::exchange(resumed_, std::nullopt);
  const std::shared_ptr<const CompiledJob> trained = job_to_train(full_, miniature_);
  const std::vector<int> cards = cards_of(processes_, trained->program.mesh.cards());
  return checkpoints_.store()->load_again(resumed_step_, [&](const checkpoint::Manifest& manifest) {
    return ReadRequest{checkpoint::needed_by(trained->program, cards, manifest)};
  });
}

void TrainingJob::switch_to(Scenario scenario) {
  memory_.reset();
  healthy_times_.clear();
  full_ = std::make_shared<const CompiledJob>(std::move(scenario));
  require_host_memory(true, "the job as a recovery changed it");
}

void TrainingJob::reload(const std::optional<Snapshot>& snapshot, bool from_storage) {
  trainer_.reset();
  std::optional<WholeState> state = snapshot ? std::nullopt : first_state();
  // Before step 1 the weights are the initial ones, which need no copy.
  if (snapshot && snapshot->progress.step > 0) state = assemble(*snapshot, processes_);
  updates_loaded_ = state ? state->progress.updates : 0;
  if (state && from_storage && initial_.has(PitfallKind::weights_only_resume)) keep_only_weights(*state);
  // The rest of the progress is what recoveries have changed, which a rollback keeps.
  if (state || snapshot) {
    const TrainingProgress& restored = state ? state->progress : snapshot->progress;
    progress_.step = restored.step;
    progress_.updates = restored.updates;
    progress_.batches_skipped = restored.batches_skipped;
    progress_.scaler = restored.scaler;
    progress_.recent_losses = restored.recent_losses;
  }
  clock_.discard_updates_after(progress_.step);
  trainer_ = std::make_unique<Trainer>(full_, miniature_, std::move(state), processes_,
                                       std::bind_front(&FaultHooks::after_op, &faults_));
  is_set_up_ = false;
}

Attempt TrainingJob::set_up() {
  Attempt attempt{.report = trainer_->set_up()};
  if (!memory_) {
    memory_ = std::make_unique<FullSizeMemory>(*full_, faults_.cards_with_memory_faults(scenario().cluster.cards));
    const std::optional<FailedAllocation> failure = faults_.set_up_memory(*memory_, progress_.updates > 0);
    if (!attempt.report.failed_allocation) attempt.report.failed_allocation = failure;
  }
  if (miniature_) attempt.report.memory = memory_->summary();
  is_set_up_ = !attempt.report.failed_allocation;
  return attempt;
}

StepRequest TrainingJob::next_orders() const {
  const int step = progress_.step + 1;
  return {.step = step, .batch = step + progress_.batches_skipped, .lr_factor = progress_.lr_factor};
}

Attempt TrainingJob::run_step(const StepRequest& request) {
  Attempt attempt{request.step, request, executor().run_step(request)};
  StepReport& report = attempt.report;
  const StepOutcome outcome = attempt.has_finished() ? report.outcome : StepOutcome{};
  const bool replays = attempt.has_finished() && replays_memory();
  if (replays) report.failed_allocation = faults_.step_memory(*memory_, request, outcome);
  if (replays || miniature_) report.memory = memory_->summary();

  const std::vector<Bindings> lengths = step_bindings(scenario(), full_->program, Pace::slowest, request.batch);
  attempt.timed = faults_.time_step(full_, outcome, lengths, healthy_time(outcome, lengths));
  const bool learns = std::isfinite(report.record.loss) && std::isfinite(report.record.grad_norm);
  batch_work_ = learns ? attempt.timed.healthy.step_s / typical_step_s() : 0;
  clock_.add_step(attempt.timed.time.step_s);
  report.record.step_s = attempt.timed.time.step_s;
  report.record.peak_reserved_bytes = report.memory.peak_reserved;
  report.record.ended_s = clock_.now_s();
  return attempt;
}

const StepTime& TrainingJob::healthy_time(StepOutcome outcome, const std::vector<Bindings>& lengths) {
  const auto [known, is_new] = healthy_times_.try_emplace({outcome.applied, outcome.first_applied, lengths});
  if (is_new) {
    Program program = full_->program;
    program.slowest = lengths;
    known->second = time_step(program, full_->links, outcome);
  }
  return known->second;
}

void TrainingJob::accept_step() {
  ++progress_.step;
  const ControlState control = executor().control_state();
  if (control.updates > progress_.updates) clock_.count_update(progress_.step, batch_work_);
  progress_.updates = control.updates;
  progress_.scaler = control.scaler;
}

Snapshot TrainingJob::snapshot() {
  return {progress_, progress_.step > 0 ? executor().state_shards() : ShardsByCard()};
}

void TrainingJob::save_checkpoint(const nlohmann::json& history, bool at_end) {
  const bool saves_copies = checkpoints_.store() != nullptr && faults_.may_have_split_copies();
  checkpoints_.save(snapshot(), saves_copies ? executor().own_copies() : ShardsByCard(), miniature_, history, at_end);
  clock_.add_checkpoint(storage_seconds());
}

void TrainingJob::save_failure(const nlohmann::json& faults) {
  if (checkpoints_.store() == nullptr) return;
  try {
    checkpoints_.store()->save_failure(faults);
  } catch (const StoppedByPeer&) {
    throw;
  } catch (const std::runtime_error& error) {
    notes_.push_back(fmt::format("{}; so a resume may meet the same faults again", error.what()));
  }
}

bool TrainingJob::has_memory_faults() const {
  return !faults_.cards_with_memory_faults(scenario().cluster.cards).empty();
}

double TrainingJob::storage_seconds() const {
  return checkpoint_seconds(initial_.checkpoint, full_->program.trainable_parameters);
}

}  // namespace shardlab
