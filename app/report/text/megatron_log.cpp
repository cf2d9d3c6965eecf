#include "app/report/text/run_text.h"

#include <fmt/chrono.h>

#include <cmath>

#include "core/units.h"
#include "training/resilience/detectors/card_readings.h"

namespace shardlab::report {

std::string MegatronLog::lines(const ObservedAttempt& attempt) {
  if (attempt.step == 0) steps_applied_ = 0;
  if (attempt.record == nullptr) return "";
  const StepRecord& record = *attempt.record;
  const CompiledJob& job = *attempt.cards.job;
  const Train& train = job.scenario.train;
  const std::time_t stamp = std::chrono::system_clock::to_time_t(began_) + static_cast<std::time_t>(record.ended_s);
  std::string text = fmt::format(
      " [{:%Y-%m-%d %H:%M:%S}] iteration {:8d}/{:8d} | consumed samples: {:12d} | elapsed time per iteration (ms): "
      "{:.1f} |"
      " throughput per GPU (TFLOP/s/GPU): {:.1f} | learning rate: {:.6E} | global batch size: {:5d} |",
      fmt::localtime(stamp), record.step, train.steps, record.step * train.global_batch, 1e3 * record.step_s,
      job.program.model_flops_per_step / record.step_s / job.scenario.cluster.cards / 1e12, record.lr,
      train.global_batch);
  // Megatron leaves a skipped step's loss and norm out, and counts a NaN iteration only among skipped ones.
  if (!record.skipped && record.loss > 0) text += fmt::format(" lm loss: {:.6E} |", record.loss);
  text += fmt::format(" loss scale: {:.1f} |", record.loss_scale);
  if (!record.skipped) text += fmt::format(" grad norm: {:.3f} |", record.grad_norm);
  text += fmt::format(" number of skipped iterations: {:3d} | number of nan iterations: {:3d} |\n",
                      record.skipped ? 1 : 0, record.skipped && !std::isfinite(record.loss) ? 1 : 0);

  if (record.skipped || ++steps_applied_ > 2) return text;
  const auto mib = [](int64_t bytes) { return static_cast<double>(bytes) / kMiB; };
  for (const CardReading& stage : attempt.cards.stages) {
    const CardReading card = attempt.cards.of(stage.card);
    text += fmt::format(
        "[Rank {}] (after {} iterations) memory (MB) | allocated: {:.2f} | max allocated: {:.2f} | reserved: {:.2f} | "
        "max reserved: {:.2f}\n",
        card.card, record.step, mib(card.between_steps.allocated_bytes), mib(card.memory.peak_allocated),
        mib(card.between_steps.reserved_bytes), mib(card.memory.peak_reserved));
  }
  return text;
}

}  // namespace shardlab::report
