#include "training/search/bounds.h"

#include <algorithm>
#include <utility>

#include "core/units.h"
#include "scenario/plan_layers.h"
#include "scenario/plan_options.h"

namespace shardlab::search {

/// A bound that is met exactly must not exceed the timeline's own sum by rounding.
constexpr double kRoundingSlack = 1 - 1e-9;

namespace {

int place_of_chunk(const Plan& plan, int stage, int index) {
  return plan.schedule == PipelineSchedule::dualpipev && index == 1 ? 2 * plan.pp - 1 - stage : index * plan.pp + stage;
}

/// A layer of multi-token prediction is part of the head, and is recomputed only if every other layer is.
bool recomputes_head(const Plan& plan) { return plan.recompute == Recompute::full && !plan.recompute_layers; }

}  // namespace

/// A run of the model's parts. Those before `first_kept` are recomputed, if they have a backward pass.
struct Bounds::Chunk {
  const PlanLoads& loads;
  int index = 0;  ///< in its stage
  int place = 0;  ///< in the model
  int first = 0;
  int first_kept = 0;
  int end = 0;
  /// The probe has the embedding's table on two stages, which sum it, where this plan has it on one.
  bool joins_ends = false;

  [[nodiscard]] Load state(PartLoads StepLoads::*work) const {
    if (loads.state == nullptr) return {};
    const PartLoads& parts = loads.state->*work;
    const Load all = parts.of(first, end);
    if (!joins_ends) return all;
    if (place == 0) return all.plus(parts.of(kFirstLayerPart - 1, kFirstLayerPart), -1);
    const bool has_head = end + 1 == std::ssize(*parts.totals);
    return has_head && work == &StepLoads::reduce ? parts.of(first, end - 1) : all;
  }

  [[nodiscard]] Load load(PartLoads StepLoads::*pass, PartLoads StepLoads::*state_work) const {
    const Load recomputed = (loads.recomputed->*pass).of(first, first_kept);
    return recomputed.beside((loads.kept->*pass).of(first_kept, end)).beside(state(state_work));
  }
};

Bounds::Bounds(const Scenario& scenario)
    : framework_(scenario.framework.time),
      micro_batches_(static_cast<double>(scenario.micro_batches())),
      first_layers_{kFirstLayerPart} {
  const Plan& plan = scenario.plan;
  const Schedule schedule = schedule_of(plan, scenario.model.layers);
  for (const ChunkPlacement& chunk : schedule.chunks) first_layers_.push_back(first_layers_.back() + chunk.layers);
  // No warm-up but GPipe's is longer than two rounds of micro-batches.
  const auto enough = static_cast<int>(
      plan.schedule == PipelineSchedule::gpipe ? micro_batches_ : std::min(micro_batches_, 2.0 * plan.pp));
  for (const int stage : {0, std::min(1, plan.pp - 1), plan.pp - 1}) {
    std::vector<int>& passes = warm_ups_[stage] = std::vector<int>(chunks_per_stage(plan));
    for (const PipelinePass& pass : schedule.order(stage, enough)) {
      if (pass.kind != ActionKind::forward || pass.is_paired) break;
      ++passes[pass.chunk];
    }
  }
  if (!overlaps_micro_batches(plan)) return;
  unpaired_.resize(schedule.chunks.size());
  // Of ragged micro-batches, the unpaired ones may be the shortest.
  if (!scenario.train.is_ragged()) count_unpaired(plan, schedule, enough);
}

/// Any further micro-batches only lengthen the steady state, in which all are paired.
void Bounds::count_unpaired(const Plan& plan, const Schedule& schedule, int micro_batches) {
  for (int stage = 0; stage < plan.pp; ++stage) {
    bool is_partner = false;
    for (const PipelinePass& pass : schedule.order(stage, micro_batches)) {
      if (std::exchange(is_partner, pass.is_paired) || pass.is_paired) continue;
      Unpaired& unpaired = unpaired_[place_of_chunk(plan, stage, pass.chunk)];
      unpaired.forward += pass.kind == ActionKind::forward ? 1 : 0;
      unpaired.backward += pass.kind == ActionKind::backward ? 1 : 0;
    }
  }
}

/// The layers that a stage recomputes are dealt to its chunks as lay_out_stage() deals them.
template <typename Visit>
void Bounds::for_each_chunk(const Plan& plan, const PlanLoads& loads, int stage, Visit visit) const {
  const bool recomputes = plan.recompute == Recompute::full;
  const StepLoads& any = loads.state != nullptr ? *loads.state : *loads.kept;
  const bool joins_ends = plan.schedule == PipelineSchedule::dualpipev && any.ends_share_weights;
  const int chunks = chunks_per_stage(plan);
  int left = recomputed_in_stage(plan, stage).value_or(first_layers_.back() * chunks);
  for (int index = 0; index < chunks; ++index) {
    const int place = place_of_chunk(plan, stage, index);
    const int end_layer = first_layers_[place + 1];
    const int first_backward = std::clamp(any.first_backward_part, first_layers_[place], end_layer);
    const auto share = static_cast<int>(ceil_div(left, chunks - index));
    const int recomputed = std::min(share, end_layer - first_backward);
    left -= lists_chunks(plan) ? share : recomputed;
    const int first = place == 0 ? 0 : first_layers_[place];
    const bool is_last = place + 1 == plan.pp * chunks;
    const bool keeps_all = !recomputes || (is_last && recomputes_in_advance(plan));
    const int end = end_layer + (is_last ? 1 : 0);
    const int first_kept = recomputes_head(plan) ? end : first_backward + recomputed;
    visit(Chunk{loads, index, place, first, keeps_all ? first : first_kept, end, joins_ends});
  }
}

double Bounds::step_seconds(const Plan& plan, const PlanLoads& loads) const {
  using S = StepLoads;
  // A stage that defers its weight gradients ends with them, and no other stage waits for those.
  const bool defers = plan.schedule == PipelineSchedule::zero_bubble ||
                      (plan.schedule == PipelineSchedule::dualpipev && plan.defer_weight_gradients);
  const double forward_wait_s = framework_.micro_batch_host_s / chunks_per_stage(plan);
  double before_s = 0;  // until the stage can start
  double after_s = 0;   // from its last pass to the update
  double passes_s = 0;
  double update_s = 0;
  for (int stage = 0; stage < plan.pp; ++stage) {
    double work_s = 0;
    double fill_s = 0;
    double drain_s = 0;
    Load paired;
    Load reduce;
    Load update;
    for_each_chunk(plan, loads, stage, [&](const Chunk& chunk) {
      const auto add_passes = [&](PartLoads S::*pass, int Unpaired::*unpaired) {
        const Load load = chunk.load(pass, pass);
        const double alone = unpaired_.empty() ? micro_batches_ : unpaired_[chunk.place].*unpaired;
        work_s += alone * load.seconds();
        paired = paired.beside(Load{}.plus(load, micro_batches_ - alone));
      };
      work_s += micro_batches_ * forward_wait_s;
      add_passes(&S::forward, &Unpaired::forward);
      add_passes(&S::backward, &Unpaired::backward);
      reduce = reduce.plus(chunk.state(&S::reduce));
      update = update.plus(chunk.state(&S::update));
      if (chunk.index > 0) return;
      fill_s = chunk.load(&S::first_forward, &S::forward).seconds();
      // What is recomputed in advance does not hold the last gradient up.
      Chunk draining = chunk;
      if (recomputes_in_advance(plan)) draining.first_kept = chunk.first;
      drain_s = draining.load(&S::last_backward, &S::backward).seconds();
      if (stage > 0) return;
      // The step's first and last pass also move state once a step, and hide only as much of that as they are long.
      before_s = std::max(0.0, chunk.state(&S::first_forward).side_s - fill_s);
      after_s = chunk.state(&S::last_backward).side_s - drain_s;
    });
    after_s = std::max(after_s, reduce.seconds());
    passes_s = std::max(passes_s, before_s + work_s + paired.paired_seconds() + after_s);
    update_s = std::max(update_s, update.seconds());
    before_s += forward_wait_s + fill_s;
    after_s = defers ? 0 : after_s + drain_s;
  }
  return kRoundingSlack * (passes_s + update_s + framework_.step_host_s);
}

int64_t Bounds::peak_bytes(const Plan& plan, const PlanLoads& loads) const {
  double most = 0;
  for (const auto& warm_up : warm_ups_) {
    double bytes = 0;
    for_each_chunk(plan, loads, warm_up.first, [&](const Chunk& chunk) {
      bytes += chunk.state(&StepLoads::resident).bytes;
      if (loads.leanest == nullptr || plan.offload.activations || plan.swap_attention > 0) return;
      // What the embedding leaves is the message to the next stage. Of each segment of recomputed layers, one keeps its
      // input.
      const auto layer = [&](int part) { return std::clamp(part, kFirstLayerPart, first_layers_.back()); };
      const double inputs = loads.recomputed->forward.of(layer(chunk.first), layer(chunk.first_kept)).bytes;
      const double kept = loads.leanest->forward.of(layer(chunk.first_kept), layer(chunk.end)).bytes;
      const double head =
          (recomputes_head(plan) ? loads.recomputed : loads.leanest)->forward.of(layer(chunk.end), chunk.end).bytes;
      bytes += warm_up.second[chunk.index] * (inputs / plan.recompute_interval + kept + head);
    });
    most = std::max(most, bytes);
  }
  return static_cast<int64_t>(most);
}

double least_step_seconds(const Scenario& job, const Plan& layout, const StepLoads& activations, bool may_pair) {
  const int parts = kFirstLayerPart + static_cast<int>(job.model.layers) + 1;
  const Load forward = activations.forward.of(0, parts);
  const Load backward = activations.backward.of(0, parts);
  const double model_s = may_pair ? forward.beside(backward).paired_seconds() : forward.seconds() + backward.seconds();
  return kRoundingSlack * static_cast<double>(job.micro_batches_under(layout)) *
         (model_s / layout.pp + job.framework.time.micro_batch_host_s);
}

}  // namespace shardlab::search
