// All four schedules are a warm-up of forward passes, then one forward and one backward in turn, then the rest.
//
//   GPipe (Huang et al., 2019)              warms up with every forward pass
//   1F1B (Narayanan et al., 2021)           with one for each later stage
//   interleaved (the same paper)            takes micro-batches through each chunk in groups of one for each stage
//   ZB-H1 (Qi et al., 2023)                 is 1F1B, where stage r lets r weight gradients wait, to fill the cool-down
#include <algorithm>

#include "scenario/plan_layers.h"
#include "training/compile/schedule/pipeline_schedule.h"

namespace shardlab {
namespace {

int warm_up_passes(const Plan& plan, int stage, int passes) {
  if (plan.schedule == PipelineSchedule::gpipe) return passes;
  const int later_stages = plan.pp - stage - 1;
  return std::min(passes, plan.vpp == 1 ? later_stages : 2 * later_stages + (plan.vpp - 1) * plan.pp);
}

PipelinePass nth_pass(const Plan& plan, ActionKind kind, int n) {
  const int chunk = n / plan.pp % plan.vpp;
  const int micro_batch = n / (plan.pp * plan.vpp) * plan.pp + n % plan.pp;
  return {kind, kind == ActionKind::forward ? chunk : plan.vpp - 1 - chunk, micro_batch};
}

std::vector<PipelinePass> pipeline_order(const Plan& plan, int stage, int micro_batches) {
  const int passes = micro_batches * plan.vpp;
  const int warm_up = warm_up_passes(plan, stage, passes);
  const bool defers = plan.schedule == PipelineSchedule::zero_bubble;
  std::vector<PipelinePass> order;
  const auto add = [&](ActionKind kind, int n) {
    if (n >= 0 && n < passes) order.push_back(nth_pass(plan, kind, n));
  };
  for (int n = 0; n < passes + warm_up + stage; ++n) {
    add(ActionKind::forward, n);
    add(ActionKind::backward, n - warm_up);
    if (defers) add(ActionKind::weight_gradient, n - warm_up - stage);
  }
  return order;
}

}  // namespace

Schedule one_f_one_b_schedule(const Plan& plan, int64_t layers) {
  Schedule schedule{.order = std::bind_front(pipeline_order, plan),
                    .defers_weight_gradients = plan.schedule == PipelineSchedule::zero_bubble};
  for (const int count : layers_by_chunk(plan, layers)) {
    schedule.chunks.push_back({static_cast<int>(schedule.chunks.size()) % plan.pp, count});
  }
  return schedule;
}

}  // namespace shardlab
