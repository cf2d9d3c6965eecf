#include <algorithm>

#include "training/compile/passes.h"
#include "training/compile/schedule/pipeline_order.h"
#include "training/compile/schedule/shared_blocks.h"
#include "training/compile/schedule/stage_layout.h"

namespace shardlab {
namespace {

class StageWriter {
 public:
  StageWriter(Draft& draft, int stage, const Shared& shared)
      : draft_(draft), plan_(draft.scenario.plan), index_(stage), shared_(shared) {
    if (plan_.zero > 0 && !draft.scenario.framework.memory.overlaps_zero) plan_.overlap_dp = false;
  }

  Stage write() && {
    place_units();
    add_setup();
    if (Routine begin = for_each_unit({&StateBlocks::begin_step}); !begin.empty()) {
      stage_.step.push_back({ActionKind::set_up, add(std::move(begin))});
    }
    add_micro_batches();
    add_update();
    return std::move(stage_);
  }

 private:
  /// A chunk's routines, by [it is the micro-batch that also refreshes or reduces].
  struct ChunkRoutines {
    std::array<int, 2> forward{};
    std::array<int, 2> backward{};
    std::array<int, 2> first_backward{};
    std::array<int, 2> weight_gradient{};
  };

  void place_units() {
    StageLayout layout = lay_out_stage(draft_, index_);
    stage_.layers = std::move(layout.layers);
    chunks_ = std::move(layout.chunks);
    for (const Chunk& chunk : chunks_) units_.insert(units_.end(), chunk.begin(), chunk.end());
    for (const Unit& unit : draft_.units) {
      if (std::ranges::count(units_, &unit, &Placed::unit) == 0) continue;
      std::ranges::copy(unit.buckets, std::back_inserter(stage_.buckets));
    }
  }

  void add_setup() {
    Routine routine = shared_.load < 0 ? Routine{} : Routine{{shared_.load}};
    call_each(units_, &StateBlocks::create, routine);
    if (moments_at_set_up()) call_each(units_, &StateBlocks::create_moments, routine);
    routine.push_back({shared_.set_up});
    stage_.setup.push_back({ActionKind::set_up, add(std::move(routine))});
    stage_.resume = stage_.setup;
    if (!moments_at_set_up())
      stage_.resume.push_back({ActionKind::set_up, add(for_each_unit({&StateBlocks::create_moments}))});
  }

  ChunkRoutines add_routines(const Chunk& chunk) {
    ChunkRoutines made;
    for (const int edge : {0, 1}) {
      const bool overlaps = edge == 1 && plan_.overlap_dp;
      made.forward[edge] = add(forward_routine(plan_, chunk, overlaps));
      made.backward[edge] = add(with_reduce_buffers(backward_routine(plan_, chunk, overlaps, false)));
      made.first_backward[edge] = draft_.style.drops_gradients || draft_.style.accumulates_apart
                                      ? add(with_reduce_buffers(backward_routine(plan_, chunk, overlaps, true)))
                                      : made.backward[edge];
      if (plan_.schedule != PipelineSchedule::zero_bubble) continue;
      made.weight_gradient[edge] = add(weight_gradient_routine(plan_, chunk, overlaps));
    }
    return made;
  }

  [[nodiscard]] Routine with_reduce_buffers(Routine backward) const {
    if (shared_.open_backward < 0) return backward;
    backward.insert(backward.begin(), {shared_.open_backward});
    backward.push_back({shared_.close_backward});
    return backward;
  }

  [[nodiscard]] bool moments_at_set_up() const { return draft_.scenario.framework.memory.moments_at_set_up; }

  void add_micro_batches() {
    const auto count = static_cast<int>(draft_.scenario.micro_batches());
    std::vector<ChunkRoutines> routines;
    routines.reserve(chunks_.size());
    for (const Chunk& chunk : chunks_) routines.push_back(add_routines(chunk));
    for (const Turn& turn : pipeline_order(plan_, index_, count)) {
      const ChunkRoutines& own = routines[turn.chunk];
      const int last = turn.micro_batch == count - 1 ? 1 : 0;
      if (turn.kind == ActionKind::forward) {
        add_pass(turn, own.forward[turn.micro_batch == 0 ? 1 : 0]);
      } else if (turn.kind == ActionKind::backward) {
        add_pass(turn, (turn.micro_batch == 0 ? own.first_backward : own.backward)[last]);
      } else {
        stage_.step.push_back({turn.kind, own.weight_gradient[last], turn.micro_batch});
      }
    }
  }

  void add_pass(const Turn& turn, int routine) {
    const Chunk& chunk = chunks_[turn.chunk];
    const int backward = turn.kind == ActionKind::backward ? 1 : 0;
    // By [is the far end]: whether another stage continues the model there.
    const std::array continues = {chunk.front().layer != kNoLayer, chunk.back().layer != kNoLayer};
    if (continues[backward])
      stage_.step.push_back({ActionKind::receive, shared_.messages.receive[backward], turn.micro_batch});
    stage_.step.push_back({turn.kind, routine, turn.micro_batch});
    if (continues[1 - backward])
      stage_.step.push_back({ActionKind::send, shared_.messages.send[backward], turn.micro_batch});
  }

  void add_update() {
    Routine reduce;
    if (!plan_.overlap_dp) call_each(units_, &StateBlocks::start_reduce, reduce);
    call_each(Chunk(units_.rbegin(), units_.rend()), &StateBlocks::finish_reduce, reduce);
    call_each(units_, &StateBlocks::end_step, reduce);
    stage_.step.push_back({ActionKind::reduce, add(std::move(reduce))});

    Routine update;
    for (const Chunk& group : update_groups()) {
      for (const auto block : {&StateBlocks::open_update, &StateBlocks::open_temporaries, &StateBlocks::update,
                               &StateBlocks::finish_update}) {
        call_each(group, block, update);
      }
    }
    if (!plan_.overlap_dp) {
      std::ranges::copy(for_each_unit({&StateBlocks::refresh, &StateBlocks::await_refresh}),
                        std::back_inserter(update));
    }
    add_update_action({{decision_block()}}, Guard::always);
    if (!moments_at_set_up()) add_update_action(for_each_unit({&StateBlocks::create_moments}), Guard::first_applied);
    add_update_action(std::move(update), Guard::applied);
    add_update_action(for_each_unit({&StateBlocks::clear_gradients}),
                      draft_.style.drops_gradients ? Guard::skipped : Guard::always);
  }

  /// The units that are updated together. Like DeepSpeed's sub-groups, a group closes once it has reached its size.
  [[nodiscard]] std::vector<Chunk> update_groups() const {
    const int64_t size = draft_.style.update_elements;
    if (size == 0) return {units_};
    std::vector<Chunk> groups;
    int64_t elements = size;
    for (const Placed& placed : units_) {
      if (elements >= size) {
        groups.emplace_back();
        elements = 0;
      }
      groups.back().push_back(placed);
      elements += placed.unit->slice_elements;
    }
    return groups;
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

  int add(Routine routine) { return draft_.add_routine(std::move(routine)); }

  Draft& draft_;
  Plan plan_;
  int index_;
  const Shared& shared_;
  std::vector<Chunk> chunks_;
  Chunk units_;  ///< of all the chunks
  Stage stage_;
};

}  // namespace

void schedule(Draft& draft) {
  const Shared shared = add_shared(draft);
  for (int stage = 0; stage < draft.scenario.plan.pp; ++stage) {
    draft.program.stages.push_back(StageWriter(draft, stage, shared).write());
  }
}

}  // namespace shardlab
