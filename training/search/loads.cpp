#include "training/search/loads.h"

#include <map>
#include <span>

#include "training/predict/time/card_clock.h"

namespace shardlab::search {
namespace {

/// Blocks are timed with a host this much quicker, so that it never holds the card up and its time can still be read.
constexpr double kHostSpeedUp = 0x1p40;

using SideSeconds = std::map<std::pair<Stream, Group>, double>;

struct BlockLoad {
  Load load;
  SideSeconds side_s;
};
using BlockLoads = std::vector<BlockLoad>;  ///< by block, for micro-batches of one length

Blocks kind_of(const Program& program, const Block& block) {
  bool per_micro_batch = false;
  const auto note = [&](TensorId id) { per_micro_batch = per_micro_batch || program.tensors[id].per_micro_batch; };
  for (const Op& op : block.ops) {
    for_each_use(op, note);
    for_each_write(op, note);
  }
  return per_micro_batch ? Blocks::activations : Blocks::state;
}

/// Buffers that outlast a micro-batch are left out, since they come and go within a step.
double counted_bytes(const Program& program, std::span<const TensorId> ids) {
  int64_t bytes = 0;
  for (const TensorId id : ids) {
    const Tensor& each = program.tensors[id];
    if (!each.on_host && (each.per_micro_batch || each.owner != Owner::buffers))
      bytes += each.allocated_bytes(program.largest);
  }
  return static_cast<double>(bytes);
}

/// Times the block that a routine calls, with nothing else running. What runs beside it in a step can only slow it.
BlockLoad time_alone(const Program& program, int routine, OpCosts& costs) {
  CardClock clock(program);
  clock.run(routine, costs);
  BlockLoad timed{{clock.now_s()}};
  const int block = program.routines[routine].front().block;
  for (auto cost = costs.of_block(block).begin(); const Op& op : program.blocks[block].ops) {
    if (op.stream != Stream::compute) timed.side_s[{op.stream, op.group}] += cost->work.seconds;
    timed.load.host_s += cost++->launch_s * kHostSpeedUp;
    const std::span allocated = std::span(op.outputs).subspan(op.reuses_input ? 1 : 0);
    timed.load.bytes +=
        (op.piece.index == 0 ? counted_bytes(program, allocated) : 0) - counted_bytes(program, op.frees);
  }
  return timed;
}

/// The part and the block of each call by the actions that `selects` takes.
std::vector<std::pair<int, int>> calls_of(const Program& program, const auto& selects) {
  std::vector<std::pair<int, int>> calls;
  for (const Stage& stage : program.stages) {
    const bool is_first = &stage == &program.stages.front();
    const auto add = [&](const Call& call) {
      if (call.layer != kNoLayer) {
        const int layer = stage.layers[call.layer];
        calls.emplace_back(layer < program.language_layers ? kFirstLayerPart + layer : 0, call.block);
      } else if (is_first || &stage == &program.stages.back()) {
        calls.emplace_back(kFirstLayerPart + (is_first ? -1 : program.language_layers), call.block);
      }
    };
    for (const std::vector<Action>* actions : {&stage.setup, &stage.step}) {
      for (const Action& action : *actions) {
        if (selects(action)) std::ranges::for_each(program.routines[action.routine], add);
      }
    }
  }
  return calls;
}

/// The mean over the lengths. Of the side streams it follows the one that is busiest over the whole model.
PartLoads sum_by_part(const Program& program, std::span<const BlockLoads> lengths, const auto& selects) {
  const std::vector<std::pair<int, int>> calls = calls_of(program, selects);
  SideSeconds busy_s = {{}};
  for (const auto& [part, block] : calls) {
    for (const auto& [stream, seconds] : lengths.front()[block].side_s) busy_s[stream] += seconds;
  }
  const auto busiest = std::ranges::max_element(busy_s, {}, &SideSeconds::value_type::second)->first;
  std::vector<Load> totals(kFirstLayerPart + program.language_layers + 2);
  for (const BlockLoads& loads : lengths) {
    for (const auto& [part, block] : calls) {
      Load load = loads[block].load;
      if (loads[block].side_s.contains(busiest)) load.side_s = loads[block].side_s.at(busiest);
      totals[part + 1] = totals[part + 1].plus(load, 1 / static_cast<double>(lengths.size()));
    }
  }
  for (std::size_t part = 1; part < totals.size(); ++part) totals[part] = totals[part].plus(totals[part - 1]);
  return {std::move(totals)};
}

}  // namespace

StepLoads read_loads(Program program, const Links& links, Blocks blocks) {
  program.framework.launch_scale /= kHostSpeedUp;
  program.framework.overlap_slowdown = 0;
  // One probe serves every ZeRO stage, and not all have hooks.
  program.framework.gradient_hook_ops = program.framework.module_hook_ops = 0;
  std::vector<bool> is_called(program.blocks.size());
  for (const Routine& routine : program.routines) {
    for (const Call& call : routine) is_called[call.block] = true;
  }
  // A step's micro-batches take these lengths in turn, and each equally often.
  std::vector<BlockLoads> lengths;
  for (const Bindings& bindings : program.slowest) {
    OpCosts costs(program, links, bindings);
    BlockLoads& loads = lengths.emplace_back(program.blocks.size());
    for (int block = 0; block < std::ssize(loads); ++block) {
      if (!is_called[block] || kind_of(program, program.blocks[block]) != blocks) continue;
      program.routines.push_back({{block, 0}});
      loads[block] = time_alone(program, static_cast<int>(program.routines.size()) - 1, costs);
    }
  }

  const int last = std::ranges::max(program.stages.front().step, {}, &Action::micro_batch).micro_batch;
  const auto is = [](ActionKind kind, int micro_batch = 0) {
    return [=](const Action& each) {
      const ActionKind own = each.kind == ActionKind::weight_gradient ? ActionKind::backward : each.kind;
      return own == kind && each.micro_batch == micro_batch && StepOutcome{}.admits(each.guard);
    };
  };
  const auto creates = [](const Action& each) {
    return each.kind == ActionKind::set_up || each.guard == Guard::first_applied;
  };
  int first_backward_part = kFirstLayerPart + program.language_layers;
  for (const auto& [part, block] : calls_of(program, is(ActionKind::backward))) {
    if (part >= kFirstLayerPart) first_backward_part = std::min(first_backward_part, part);
  }
  const std::span all(lengths);
  return {.forward = sum_by_part(program, all, is(ActionKind::forward, last / 2)),
          .backward = sum_by_part(program, all, is(ActionKind::backward, last / 2)),
          .first_forward = sum_by_part(program, all.first(1), is(ActionKind::forward)),
          .last_backward = sum_by_part(program, all.last(1), is(ActionKind::backward, last)),
          .reduce = sum_by_part(program, all.first(1), is(ActionKind::reduce)),
          .update = sum_by_part(program, all.first(1), is(ActionKind::update)),
          .resident = sum_by_part(program, all.first(1), creates),
          .first_backward_part = first_backward_part};
}

}  // namespace shardlab::search
