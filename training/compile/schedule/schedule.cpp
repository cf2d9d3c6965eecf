#include <algorithm>
#include <map>
#include <numeric>

#include "core/lists.h"
#include "core/units.h"
#include "scenario/plan_options.h"
#include "training/compile/passes.h"
#include "training/compile/schedule/paired_passes.h"
#include "training/compile/schedule/shared_blocks.h"
#include "training/compile/schedule/stage_layout.h"

namespace shardlab {
namespace {

/// The routine of each kind of message, by [sent or received, stages ahead, what it carries].
using MessageRoutines = std::map<std::tuple<ActionKind, int, TensorId>, int>;

class StageWriter {
 public:
  StageWriter(Draft& draft, int stage, const SharedBlocks& shared, MessageRoutines& messages, PairedPasses& pairs)
      : draft_(draft), plan_(draft.scenario.plan), index_(stage), shared_(shared), messages_(messages), pairs_(pairs) {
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
  /// What all the passes of one kind over one chunk share. Each is made when a pass first needs it.
  struct PassRoutines {
    std::array<std::optional<int>, 8> own;                    ///< by whether it opens the step, closes it, or is split
    std::array<std::optional<std::vector<int>>, 2> messages;  ///< that it receives, and sends
  };

  PassRoutines& routines_of(const PipelinePass& pass) { return routines_[pass.chunk][static_cast<int>(pass.kind)]; }

  void place_units() {
    StageLayout layout = lay_out_stage(draft_, index_);
    stage_.layers = std::move(layout.layers);
    chunks_ = std::move(layout.chunks);
    positions_ = std::move(layout.positions);
    routines_.resize(chunks_.size());
    for (const Chunk& chunk : chunks_) units_.insert(units_.end(), chunk.begin(), chunk.end());
    const Chunk held = chained(units_, references_of(units_));
    for (const Unit* unit : draft_.all_units()) {
      if (std::ranges::count(held, unit, &PlacedUnit::unit) == 0) continue;
      std::ranges::copy(unit->buckets, std::back_inserter(stage_.buckets));
    }
  }

  void add_setup() {
    Routine routine = shared_.load < 0 ? Routine{} : Routine{{shared_.load}};
    call_each(chained(units_, references_of(units_)), &StateBlocks::create, routine);
    if (moments_at_set_up()) call_each(units_, &StateBlocks::create_moments, routine);
    routine.push_back({shared_.set_up});
    stage_.setup.push_back({ActionKind::set_up, add(std::move(routine))});
    stage_.resume = stage_.setup;
    if (!moments_at_set_up())
      stage_.resume.push_back({ActionKind::set_up, add(for_each_unit({&StateBlocks::create_moments}))});
  }

  /// The first micro-batch may also gather the updated weights, or make the gradients. The last starts to reduce them.
  int routine_of(const PipelinePass& pass) {
    const bool makes_gradients = draft_.style.drops_gradients || draft_.style.accumulates_apart;
    const bool is_forward = pass.kind == ActionKind::forward;
    const bool opens = pass.micro_batch == 0 && (is_forward ? overlaps_refresh() : makes_gradients);
    const bool closes = pass.micro_batch == micro_batches_ - 1 && !is_forward && reduces_in_backward();
    std::optional<int>& known = routines_of(pass).own[(opens ? 4 : 0) + (closes ? 2 : 0) + (pass.is_split ? 1 : 0)];
    if (!known) known = add(write_routine(pass, opens, closes));
    return *known;
  }

  [[nodiscard]] Routine write_routine(const PipelinePass& pass, bool opens, bool closes) const {
    const Chunk& chunk = chunks_[pass.chunk];
    if (pass.kind == ActionKind::forward) return forward_routine(plan_, chunk, opens);
    if (pass.kind == ActionKind::recompute) return advance_routine(chunk);
    if (pass.kind == ActionKind::weight_gradient) return weight_gradient_routine(draft_, chunk, closes);
    return with_reduce_buffers(backward_routine(plan_, chunk, closes, opens, pass.is_split));
  }

  [[nodiscard]] Routine with_reduce_buffers(Routine backward) const {
    if (shared_.open_backward < 0) return backward;
    backward.insert(backward.begin(), {shared_.open_backward});
    backward.push_back({shared_.close_backward});
    return backward;
  }

  [[nodiscard]] bool overlaps_refresh() const {
    return plan_.overlap_dp && draft_.scenario.framework.memory.overlaps_refresh;
  }
  [[nodiscard]] bool reduces_in_backward() const { return plan_.overlap_dp || plan_.update_in_backward; }
  [[nodiscard]] bool moments_at_set_up() const {
    return draft_.scenario.framework.memory.moments_at_set_up || plan_.update_in_backward;
  }

  void add_micro_batches() {
    constexpr std::size_t kOtherActions = 8;
    const std::vector<PipelinePass> order = draft_.recipe.schedule.order(index_, micro_batches_);
    stage_.step.reserve(order.size() * (plan_.pp > 1 ? 3 : 1) + kOtherActions);
    for (std::size_t i = 0; i < order.size(); ++i) {
      const PipelinePass& pass = order[i];
      if (pass.is_paired) {
        add_pair(pass, order[++i]);
        continue;
      }
      prepare(pass);
      add_action(pass.kind, routine_of(pass), pass.micro_batch);
      add_message_action(pass, ActionKind::send);
    }
  }

  /// In place, which is several times as fast as a copy of what has just been written.
  void add_action(ActionKind kind, int routine, int micro_batch) {
    Action& action = stage_.step.emplace_back();
    std::tie(action.kind, action.routine, action.micro_batch) = std::tie(kind, routine, micro_batch);
  }

  /// Both inputs must be there before either pass starts, and neither output leaves before both have ended.
  void add_pair(const PipelinePass& forward, const PipelinePass& backward) {
    prepare(backward);
    prepare(forward);
    const int forward_alone = routine_of(forward);
    stage_.step.push_back({.kind = ActionKind::forward,
                           .routine = pairs_.routine_of(forward_alone, routine_of(backward)),
                           .micro_batch = forward.micro_batch,
                           .partner = backward.micro_batch});
    add_message_action(forward, ActionKind::send);
    add_message_action(backward, ActionKind::send);
  }

  void prepare(const PipelinePass& pass) {
    if (pass.kind == ActionKind::backward && recomputes_in_advance(plan_) &&
        std::ranges::any_of(chunks_[pass.chunk], &PlacedUnit::recomputed)) {
      stage_.step.push_back({ActionKind::recompute, routine_of({ActionKind::recompute, pass.chunk}), pass.micro_batch});
    }
    add_message_action(pass, ActionKind::receive);
  }

  void add_message_action(const PipelinePass& pass, ActionKind kind) {
    std::optional<std::vector<int>>& routines = routines_of(pass).messages[kind == ActionKind::send ? 1 : 0];
    if (!routines) routines = message_routines(pass, kind);
    for (const int routine : *routines) add_action(kind, routine, pass.micro_batch);
  }

  /// With the chunk before or after the pass's own, if the model has one there and another stage holds it.
  std::vector<int> message_routines(const PipelinePass& pass, ActionKind kind) {
    if (pass.kind == ActionKind::weight_gradient) return {};
    const std::vector<ChunkPlacement>& chunks = draft_.recipe.schedule.chunks;
    const bool is_gradient = pass.kind == ActionKind::backward;
    const int position = positions_[pass.chunk] + (is_gradient == (kind == ActionKind::receive) ? 1 : -1);
    if (position < 0 || position == std::ssize(chunks) || chunks[position].stage == index_) return {};
    std::vector<int> routines;
    const attr::Peer peer{chunks[position].stage - index_};
    for (const TensorId tensor : is_gradient ? std::array{draft_.hidden_gradient, kNoTensor}
                                             : std::array{draft_.hidden_state, draft_.reference_state}) {
      if (tensor == kNoTensor) continue;
      const auto [known, is_new] = messages_.try_emplace({kind, peer.stages_ahead, tensor});
      if (is_new) known->second = add_message(draft_, kind, peer, tensor);
      routines.push_back(known->second);
    }
    return routines;
  }

  void add_update() {
    const bool is_done = plan_.update_in_backward;
    Routine reduce;
    if (!reduces_in_backward()) call_each(units_, &StateBlocks::start_reduce, reduce);
    if (!is_done) call_each(Chunk(units_.rbegin(), units_.rend()), &StateBlocks::finish_reduce, reduce);
    call_each(units_, &StateBlocks::end_step, reduce);
    stage_.step.push_back({ActionKind::reduce, add(std::move(reduce))});

    Routine update;
    for (const Chunk& group : is_done ? std::vector<Chunk>() : update_groups()) {
      for (const auto block : {&StateBlocks::open_update, &StateBlocks::open_temporaries, &StateBlocks::update,
                               &StateBlocks::finish_update}) {
        call_each(group, block, update);
      }
    }
    if (!overlaps_refresh()) {
      std::ranges::copy(for_each_unit({&StateBlocks::refresh, &StateBlocks::await_refresh}),
                        std::back_inserter(update));
    }
    add_update_action({{decision_block()}}, Guard::always);
    if (!moments_at_set_up()) add_update_action(for_each_unit({&StateBlocks::create_moments}), Guard::first_applied);
    add_update_action(std::move(update), Guard::applied);
    if (is_done) return;
    add_update_action(for_each_unit({&StateBlocks::clear_gradients}),
                      draft_.style.drops_gradients ? Guard::skipped : Guard::always);
  }

  /// The units that are updated together. Like DeepSpeed's sub-groups, a group closes once it has reached its size.
  [[nodiscard]] std::vector<Chunk> update_groups() const {
    int64_t size = draft_.style.update_elements;
    if (const int batches = draft_.style.swap_batches; batches > 0) {
      size =
          ceil_div(std::accumulate(units_.begin(), units_.end(), int64_t{0},
                                   [](int64_t sum, const PlacedUnit& each) { return sum + each.unit->slice_elements; }),
                   batches);
    }
    if (size == 0) return {units_};
    std::vector<Chunk> groups;
    int64_t elements = size;
    for (const PlacedUnit& placed : units_) {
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
    return draft_.add_block("step decision", in_phase(Phase::update, std::move(ops)), "optimizer");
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
  int micro_batches_ = static_cast<int>(draft_.scenario.micro_batches());
  const SharedBlocks& shared_;
  MessageRoutines& messages_;
  PairedPasses& pairs_;
  std::vector<std::array<PassRoutines, static_cast<int>(ActionKind::recompute) + 1>> routines_;  ///< by chunk and kind
  std::vector<int> positions_;
  std::vector<Chunk> chunks_;
  Chunk units_;  ///< of all the chunks
  Stage stage_;
};

}  // namespace

void schedule(Draft& draft) {
  const SharedBlocks shared = add_shared_blocks(draft);
  MessageRoutines messages;
  PairedPasses pairs(draft);
  for (int stage = 0; stage < draft.scenario.plan.pp; ++stage) {
    draft.program.stages.push_back(StageWriter(draft, stage, shared, messages, pairs).write());
  }
}

}  // namespace shardlab
