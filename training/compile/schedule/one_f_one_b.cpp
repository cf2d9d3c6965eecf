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
  const int fill = plan.vpp == 1 ? later_stages : 2 * later_stages + (plan.vpp - 1) * plan.pp;
  // With one more, no backward pass needs the forward pass that comes just before it.
  return std::min(passes, fill + (overlaps_micro_batches(plan) ? 1 : 0));
}

PipelinePass nth_pass(const Plan& plan, ActionKind kind, int n) {
  const int chunk = n / plan.pp % plan.vpp;
  const int micro_batch = n / (plan.pp * plan.vpp) * plan.pp + n % plan.pp;
  return {kind, kind == ActionKind::forward ? chunk : plan.vpp - 1 - chunk, micro_batch};
}

}  // namespace

std::vector<PipelinePass> one_f_one_b_order(const Plan& plan, int stage, int micro_batches) {
  const int passes = micro_batches * plan.vpp;
  const int warm_up = warm_up_passes(plan, stage, passes);
  const bool defers = plan.schedule == PipelineSchedule::zero_bubble;
  std::vector<PipelinePass> order;
  order.reserve(std::size_t{defers ? 3U : 2U} * passes);
  const auto add = [&](ActionKind kind, int n) {
    if (n >= 0 && n < passes) order.emplace_back() = nth_pass(plan, kind, n);
  };
  for (int n = 0; n < passes + warm_up + stage; ++n) {
    add(ActionKind::forward, n);
    if (n >= warm_up && n < passes) order.back().is_paired = overlaps_micro_batches(plan);
    add(ActionKind::backward, n - warm_up);
    if (defers) add(ActionKind::weight_gradient, n - warm_up - stage);
  }
  return order;
}

}  // namespace shardlab
