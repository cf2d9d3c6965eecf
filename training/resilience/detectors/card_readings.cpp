#include "training/resilience/detectors/card_readings.h"

#include <algorithm>

namespace shardlab {
namespace {

/// A straggler is slow in all its kernels, as a card that has lowered its clock is.
CardReading slowed(CardReading reading, double factor) {
  for (double* share : {&reading.core_share, &reading.matrix_share, &reading.vector_share})
    *share = std::min(1.0, *share * factor);
  reading.clock_share /= factor;
  return reading;
}

}  // namespace

CardReading ClusterReading::of(int card) const {
  if (const auto own = outliers.find(card); own != outliers.end()) return own->second;
  CardReading reading = stages[job->program.mesh.coordinate(Axis::pipeline, card)];
  reading.card = card;
  return reading;
}

void ClusterReading::grade(const Event& event) {
  static const std::map<std::string, Health> grades = {
      {"slow_card", Health::warning},   {"non_finite", Health::warning}, {"replicas_differ", Health::warning},
      {"out_of_memory", Health::alarm}, {"hung", Health::critical},      {"lost_card", Health::critical}};
  const auto known = grades.find(event.kind);
  if (known == grades.end() || !event.card) return;
  CardReading& reading = outliers.try_emplace(*event.card, of(*event.card)).first->second;
  if (known->second < reading.health) return;
  reading.health = known->second;
  reading.finding = event.kind;
}

ClusterReading CardReader::read(TrainingJob& job, const Attempt& attempt) {
  const Cluster& cluster = job.scenario().cluster;
  const Program& program = job.full_size()->program;
  const bool has_run = attempt.step > 0 && attempt.has_finished();
  if (attempt.step == 0) {
    healthy_.reset();
    job_ = job.full_size();
    use_ = core_use_by_stage(program, job_->links);
    healthy_.emplace(program, cluster, MemoryTracker::Limit::none);
    healthy_->follow_every_stage(cluster);
    healthy_->set_up(job.progress().updates > 0);
  } else if (has_run) {
    healthy_->run_step(attempt.step, attempt.report.outcome);
  }

  ClusterReading readings{job_};
  const double step_s = attempt.timed.time.step_s;
  for (int stage = 0; stage < std::ssize(program.stages); ++stage) {
    const int card = program.mesh.moved(0, Axis::pipeline, stage);
    const MemoryTracker& tracker = healthy_->tracker_of(card);
    CardReading& reading = readings.stages.emplace_back(CardReading{.card = card,
                                                                    .stage = stage,
                                                                    .clock_share = cluster.card.compute.sustained_clock,
                                                                    .between_steps = tracker.occupancy(),
                                                                    .memory = tracker.summary()});
    if (!has_run) continue;
    const StepParts& parts = attempt.timed.healthy.stages[stage];
    const CoreUse& typical = use_[stage];
    reading.core_share = (work_seconds(parts) + parts.update_s) / step_s;
    // A ragged or skipped step is taken to mix its kernels as a typical one does.
    const double typical_s = typical.matrix_s + typical.vector_s;
    reading.matrix_share = reading.core_share * typical.matrix_s / typical_s;
    reading.vector_share = reading.core_share - reading.matrix_share;
    reading.hbm_bandwidth_share =
        reading.core_share * typical.hbm_bytes / typical_s / cluster.card.compute.hbm_bytes_per_s;
  }
  if (job.replays_memory()) {
    for (const auto& [card, tracker] : job.memory().replay().trackers()) {
      CardReading reading = readings.of(card);
      reading.between_steps = tracker.occupancy();
      reading.memory = tracker.summary();
      CardReading& stage = readings.stages[reading.stage];
      (card == stage.card && !job.has_memory_faults() ? stage : readings.outliers[card]) = reading;
    }
  }
  // No card can hold more than it has, though the job would.
  for (CardReading& reading : readings.stages) {
    for (int64_t* bytes : {&reading.between_steps.allocated_bytes, &reading.between_steps.reserved_bytes,
                           &reading.memory.peak_allocated, &reading.memory.peak_reserved}) {
      *bytes = std::min(*bytes, reading.memory.budget);
    }
  }
  for (const CardTime& slow : attempt.timed.cards) {
    readings.outliers.insert_or_assign(slow.card, slowed(readings.of(slow.card), slow.slowdown()));
    if (slow.is_straggler()) readings.grade({attempt.step, "slow_card", slow.card});
  }
  return readings;
}

}  // namespace shardlab
