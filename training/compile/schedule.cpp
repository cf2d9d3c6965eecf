#include <algorithm>

#include "training/compile/passes.h"
#include "training/compile/routines.h"

namespace shardlab {
namespace {

/// Cuts the first `count` layers of the chunk into segments.
void mark_segments(Chunk& chunk, int count, int interval) {
  int marked = 0;
  Placed* last = nullptr;
  for (Placed& placed : chunk) {
    if (placed.layer == kNoLayer || marked == count) continue;
    placed.recomputed = true;
    placed.opens_segment = marked % interval == 0;
    placed.closes_segment = ++marked % interval == 0;
    last = &placed;
  }
  if (last != nullptr) last->closes_segment = true;
}

class StageWriter {
 public:
  explicit StageWriter(Draft& draft) : draft_(draft), plan_(draft.scenario.plan) {}

  Stage write() && {
    place_units();
    add_setup();
    add_micro_batches();
    add_update();
    return std::move(stage_);
  }

 private:
  void place_units() {
    const auto layers = static_cast<int>(draft_.scenario.model.layers);
    units_.push_back({&draft_.embedding});
    for (int layer = 0; layer < layers; ++layer) {
      units_.push_back({&draft_.layer, layer});
      stage_.layers.push_back(layer);
    }
    units_.push_back({&draft_.head});
    if (plan_.recompute == Recompute::full) {
      mark_segments(units_, plan_.recompute_layers.value_or(layers), plan_.recompute_interval);
    }
    for (const Unit* unit : draft_.units()) std::ranges::copy(unit->buckets, std::back_inserter(stage_.buckets));
  }

  void add_setup() {
    Routine routine = for_each_unit({&StateBlocks::create});
    routine.push_back({draft_.add_block("set-up", {{OpKind::zeros, {}, {draft_.totals}}})});
    stage_.setup.push_back({ActionKind::set_up, add(std::move(routine))});
  }

  void add_micro_batches() {
    const auto count = static_cast<int>(draft_.scenario.micro_batches());
    const int first_forward = add(forward_routine(plan_, units_, plan_.overlap_dp));
    const int forward = add(forward_routine(plan_, units_, false));
    const int backward = add(backward_routine(plan_, units_, false));
    const int last_backward = add(backward_routine(plan_, units_, plan_.overlap_dp));
    for (int micro_batch = 0; micro_batch < count; ++micro_batch) {
      stage_.step.push_back({ActionKind::forward, micro_batch == 0 ? first_forward : forward, micro_batch});
      stage_.step.push_back({ActionKind::backward, micro_batch == count - 1 ? last_backward : backward, micro_batch});
    }
  }

  void add_update() {
    Routine reduce;
    if (!plan_.overlap_dp) call_each(units_, &StateBlocks::start_reduce, reduce);
    call_each(Chunk(units_.rbegin(), units_.rend()), &StateBlocks::finish_reduce, reduce);
    stage_.step.push_back({ActionKind::reduce, add(std::move(reduce))});

    Routine update = for_each_unit({&StateBlocks::update, &StateBlocks::finish_update});
    if (!plan_.overlap_dp) {
      std::ranges::copy(for_each_unit({&StateBlocks::refresh, &StateBlocks::await_refresh}),
                        std::back_inserter(update));
    }
    add_update_action({{decision_block()}}, Guard::always);
    add_update_action(for_each_unit({&StateBlocks::create_moments}), Guard::first_applied);
    add_update_action(std::move(update), Guard::applied);
    add_update_action(for_each_unit({&StateBlocks::clear_gradients}), Guard::always);
  }

  /// Every card learns the loss, the gradient norm and the overflow flag from one sum, and so decides alike.
  int decision_block() {
    Ops ops;
    if (draft_.program.mesh.cards() > 1) {
      ops.push_back(collective_in_place(OpKind::all_reduce, Group::world, draft_.totals));
      ops.push_back({OpKind::wait, {draft_.totals}});
    }
    ops.push_back({OpKind::decide, {draft_.totals}});
    ops.push_back({OpKind::clear, {}, {}, {draft_.totals}});
    return draft_.add_block("step decision", in_phase(Phase::update, std::move(ops)));
  }

  void add_update_action(Routine routine, Guard guard) {
    stage_.step.push_back({ActionKind::update, add(std::move(routine)), 0, guard});
  }

  [[nodiscard]] Routine for_each_unit(std::initializer_list<int StateBlocks::*> blocks) const {
    Routine routine;
    for (const auto block : blocks) call_each(units_, block, routine);
    return routine;
  }

  int add(Routine routine) {
    draft_.program.routines.push_back(std::move(routine));
    return static_cast<int>(draft_.program.routines.size()) - 1;
  }

  Draft& draft_;
  const Plan& plan_;
  Chunk units_;
  Stage stage_;
};

}  // namespace

void schedule(Draft& draft) { draft.program.stages.push_back(StageWriter(draft).write()); }

}  // namespace shardlab
