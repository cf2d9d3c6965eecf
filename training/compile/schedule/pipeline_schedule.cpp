#include "training/compile/schedule/pipeline_schedule.h"

#include "scenario/plan_layers.h"

namespace shardlab {

Schedule schedule_of(const Plan& plan, int64_t layers) {
  const bool is_v = plan.schedule == PipelineSchedule::dualpipev;
  Schedule schedule{.order = std::bind_front(is_v ? dualpipev_order : one_f_one_b_order, plan),
                    .defers_weight_gradients = plan.schedule == PipelineSchedule::zero_bubble,
                    .splits_some_passes = is_v && dualpipev_splits(plan)};
  for (const int count : layers_by_chunk(plan, layers)) {
    schedule.chunks.push_back({stage_of_chunk(plan, static_cast<int>(schedule.chunks.size())), count});
  }
  return schedule;
}

}  // namespace shardlab
