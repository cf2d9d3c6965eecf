#include "training/resilience/plain_job.h"

namespace shardlab {

Scenario plainly(Scenario scenario) {
  scenario.cluster.cards = 1;
  scenario.cluster.card.saturates_fp16 = false;
  scenario.plan = {.micro_batch = scenario.plan.micro_batch};
  scenario.framework = {};
  scenario.precision = {DType::fp32, DType::fp32};
  scenario.load = {};
  scenario.recovery = {};
  // Large weights are the model's own, and no mistake in the step.
  std::erase_if(scenario.pitfalls,
                [](const Pitfall& pitfall) { return pitfall.kind != PitfallKind::large_activations; });
  return scenario;
}

}  // namespace shardlab
