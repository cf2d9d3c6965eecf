#include "training/resilience/policies/restorer.h"

namespace shardlab {

void Restorer::remember_state() {
  state_before_ = job_.snapshot();
  memory_before_ = std::make_unique<FullSizeMemory>(job_.memory());
  memory_faults_before_ = memory_faults_;
}

void Restorer::restore_memory() {
  if (memory_before_) memory_faults_ = memory_faults_before_;
  job_.replace_memory(std::move(memory_before_));
}

void Restorer::undo_attempt() {
  restore_memory();
  job_.reload(state_before_);
}

void Restorer::switch_plan(Scenario scenario, bool restarts) {
  restore_memory();
  if (restarts) {
    memory_faults_ = {};
    job_.clock().add_recovery(restart_seconds() + (job_.progress().step > 0 ? 2 * job_.storage_seconds() : 0));
  }
  job_.switch_to(std::move(scenario));
  job_.reload(state_before_);
}

bool Restorer::roll_back(std::size_t age, std::optional<Scenario> restart_as) {
  const Snapshot* target = job_.rewind(age);
  if (target == nullptr) return false;
  if (restart_as) {
    job_.clock().add_recovery(restart_seconds());
    memory_faults_ = {};
    memory_before_.reset();
    job_.switch_to(std::move(*restart_as));
  } else if ((target->progress.updates > 0) != (job_.progress().updates > 0)) {
    // Adam's moments exist only after an update, so the allocators start afresh.
    job_.replace_memory(nullptr);
  } else {
    restore_memory();
  }
  job_.clock().add_recovery(job_.storage_seconds());
  state_before_ = *target;
  job_.reload(state_before_, restart_as.has_value());
  return true;
}

double Restorer::restart_seconds() const {
  const Program& program = job_.full_size()->program;
  const Scenario& scenario = job_.initial_scenario();
  return scenario.recovery.restart_s +
         frozen_load_seconds(scenario, program.model_parameters, program.trainable_parameters);
}

}  // namespace shardlab
