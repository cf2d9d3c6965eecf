#include "training/predict/estimate.h"

#include "training/predict/memory_replay.h"
#include "training/predict/timeline.h"

namespace shardlab {

Estimate estimate_without_memory(const Scenario& scenario, const Program& program, const Links& links) {
  const Cluster& cluster = scenario.cluster;
  const StepTime time = time_step(program, links);
  const double card_seconds = time.step_s * cluster.cards;
  return {.parameters = program.model_parameters,
          .fits = true,
          .step_s = time.step_s,
          .tokens_per_s_per_card = static_cast<double>(scenario.train.global_batch * scenario.train.seq) / card_seconds,
          .mfu = program.model_flops_per_step / card_seconds / cluster.card.matrix_peak_flops(scenario.precision.dtype),
          .time = time.parts,
          .sent = count_sent_bytes(program, links),
          .tokens_per_step = scenario.train.global_batch * scenario.train.seq};
}

Estimate estimate_program(const Scenario& scenario, const Program& program, const Links& links) {
  const Cluster& cluster = scenario.cluster;
  Estimate estimate = estimate_without_memory(scenario, program, links);
  MemoryReplay replay(program, cluster);
  const std::optional<Exhaustion> failure = replay.reach_steady_state();
  estimate.memory = replay.summary();
  if (failure) {
    estimate.fits = false;
    estimate.out_of_memory = describe(program, *failure);
    MemoryReplay unlimited(program, cluster, Ledger::Limit::none);
    unlimited.reach_steady_state();
    estimate.memory = unlimited.summary();
  }
  return estimate;
}

}  // namespace shardlab
