#include "training/search/loads.h"

#include <numeric>
#include <span>

#include "training/compile/schedule/paired_passes.h"
#include "training/predict/time/card_clock.h"

namespace shardlab::search {
namespace {

/// Blocks are timed with a host this much quicker, so that it never holds the card up and its time can still be read.
constexpr double kHostSpeedUp = 0x1p40;

using SideSeconds = std::array<double, SideStreams::kMostStreams>;

struct BlockLoad {
  Load load;
  SideSeconds side_s{};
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

/// With nothing else running. What runs beside it in a step can only slow it.
double seconds_alone(const Program& program, std::span<const Op> ops, std::span<const OpCost> costs) {
  const auto is_aside = [](const Op& op) { return op.stream != Stream::compute; };
  if (std::ranges::none_of(ops, is_aside))
    return std::accumulate(costs.begin(), costs.end(), 0.0, [](double sum, auto& c) { return sum + c.work.seconds; });
  CardClock clock(program);
  clock.run(ops, costs);
  return clock.now_s();
}

/// A part that is timed alone finds nothing to wait for where a pair of passes would cut it.
BlockLoad load_of(const Program& program, const std::vector<Op>& ops, std::span<const OpCost> costs) {
  BlockLoad timed{{seconds_alone(program, ops, costs)}};
  for (const std::span<const Op> part : cut_at_exchanges(program, ops)) {
    timed.load.paired_s += part.size() == ops.size()
                               ? timed.load.compute_s
                               : seconds_alone(program, part, costs.subspan(part.data() - ops.data(), part.size()));
  }
  for (auto cost = costs.begin(); const Op& op : ops) {
    if (op.stream != Stream::compute) timed.side_s[side_stream_of(op)] += cost->work.seconds;
    if (op.stream == Stream::communication && op.group == Group::expert) timed.load.exchange_s += cost->work.seconds;
    timed.load.host_s += cost++->launch_s * kHostSpeedUp;
    const std::span allocated = std::span(op.outputs.data(), op.outputs.size()).subspan(op.reuses_input ? 1 : 0);
    timed.load.bytes += (op.piece.index == 0 ? counted_bytes(program, allocated) : 0) -
                        counted_bytes(program, {op.frees.data(), op.frees.size()});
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
  std::vector<int> runs(program.blocks.size());
  for (const auto& [part, block] : calls) ++runs[block];
  SideSeconds busy_s{};
  for (std::size_t block = 0; block < runs.size(); ++block) {
    for (std::size_t stream = 0; runs[block] > 0 && stream < busy_s.size(); ++stream)
      busy_s[stream] += runs[block] * lengths.front()[block].side_s[stream];
  }
  const auto busiest = std::ranges::max_element(busy_s) - busy_s.begin();
  std::vector<Load> totals(kFirstLayerPart + program.language_layers + 2);
  for (const BlockLoads& loads : lengths) {
    for (const auto& [part, block] : calls) {
      Load load = loads[block].load;
      load.side_s = loads[block].side_s[busiest];
      totals[part + 1] = totals[part + 1].plus(load, 1 / static_cast<double>(lengths.size()));
    }
  }
  for (std::size_t part = 1; part < totals.size(); ++part) totals[part] = totals[part].plus(totals[part - 1]);
  return {std::make_shared<const std::vector<Load>>(std::move(totals))};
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
  std::vector<int> wanted;
  for (int block = 0; block < std::ssize(is_called); ++block) {
    if (is_called[block] && kind_of(program, program.blocks[block]) == blocks) wanted.push_back(block);
  }
  // A step's micro-batches take these lengths in turn, and each equally often.
  std::vector<BlockLoads> lengths;
  for (const Bindings& bindings : program.slowest) {
    OpCosts costs(program, links, bindings);
    BlockLoads& loads = lengths.emplace_back(program.blocks.size());
    for (const int block : wanted) loads[block] = load_of(program, program.blocks[block].ops, costs.of_block(block));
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
  const auto sums_table = [](const Block& block) {
    return std::ranges::count(block.ops, Group::embedding, &Op::group) > 0;
  };
  StepLoads loads{.forward = sum_by_part(program, all, is(ActionKind::forward, last / 2)),
                  .backward = sum_by_part(program, all, is(ActionKind::backward, last / 2)),
                  .first_backward_part = first_backward_part,
                  .ends_share_weights = std::ranges::any_of(program.blocks, sums_table)};
  const bool are_alike = blocks == Blocks::activations && all.size() == 1;
  loads.first_forward = are_alike ? loads.forward : sum_by_part(program, all.first(1), is(ActionKind::forward));
  loads.last_backward = are_alike ? loads.backward : sum_by_part(program, all.last(1), is(ActionKind::backward, last));
  if (blocks == Blocks::activations) return loads;
  loads.reduce = sum_by_part(program, all.first(1), is(ActionKind::reduce));
  loads.update = sum_by_part(program, all.first(1), is(ActionKind::update));
  loads.resident = sum_by_part(program, all.first(1), creates);
  return loads;
}

StepLoads with_difference(StepLoads loads, const StepLoads& from, const StepLoads& to) {
  for (const auto pass :
       {&StepLoads::forward, &StepLoads::backward, &StepLoads::first_forward, &StepLoads::last_backward}) {
    std::vector<Load> totals = *(loads.*pass).totals;
    for (std::size_t part = 0; part < totals.size(); ++part) {
      totals[part] = totals[part].plus((*(to.*pass).totals)[part]).plus((*(from.*pass).totals)[part], -1);
      totals[part].side_s = 0;  // which each may have taken from another stream
    }
    (loads.*pass).totals = std::make_shared<const std::vector<Load>>(std::move(totals));
  }
  return loads;
}

}  // namespace shardlab::search
