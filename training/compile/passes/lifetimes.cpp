// Liveness of the tensors that belong to a micro-batch. A unit's blocks run in a known order, so what is live after one
// is what the next needs. That is all there is to "saved for backward".
#include <algorithm>
#include <boost/dynamic_bitset.hpp>
#include <ranges>

#include "core/errors.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

using Live = boost::dynamic_bitset<>;  ///< by tensor

std::set<TensorId> members_of(const Live& live) {
  std::set<TensorId> ids;
  for (std::size_t id = live.find_first(); id != Live::npos; id = live.find_next(id))
    ids.insert(ids.end(), static_cast<TensorId>(id));
  return ids;
}

/// Whether it was there.
bool remove_from(TensorIds& ids, TensorId id) {
  const std::size_t before = ids.size();
  ids.erase(std::remove(ids.begin(), ids.end(), id), ids.end());
  return ids.size() < before;
}

bool works_in_place(const Draft& draft, const Op& op) {
  const unsigned flags = draft.scenario.framework.memory.in_place ? kInPlace | kMayBeInPlace : kInPlace;
  return op.piece.count == 1 && has_flag(op.kind, flags);
}

/// Whether `later` touches what `earlier` writes, or writes what it reads.
bool conflicts(const Program& program, const Op& earlier, const Op& later) {
  if ((earlier.piece.mask() & later.piece.mask()) == 0) return false;
  bool found = false;
  const auto against = [&](TensorId written) {
    return [&, written](TensorId used) { found = found || program.root_of(used) == program.root_of(written); };
  };
  for_each_write(earlier, [&](TensorId written) { for_each_use(later, against(written)); });
  for_each_write(later, [&](TensorId written) { for_each_use(earlier, against(written)); });
  return found;
}

/// The wait names every operand, which keeps them all alive while another stream works on them.
Op wait_for(const Op& op) {
  Op wait = beside(op, {.kind = OpKind::wait, .piece = op.piece});
  for_each_write(op, [&](TensorId id) { wait.inputs.push_back(id); });
  wait.inputs.insert(wait.inputs.end(), op.inputs.begin(), op.inputs.end());
  if (op.counts != kNoTensor) wait.inputs.push_back(op.counts);
  return wait;
}

/// Waits as late as possible, so that overlap falls out of the order of the ops.
Ops with_waits(const Program& program, Ops ops) {
  const std::size_t waits = ops.size() - std::ranges::count(ops, Stream::compute, &Op::stream);
  if (waits == 0) return ops;
  Ops result;
  result.reserve(ops.size() + waits);
  std::vector<std::size_t> in_flight;  // places in the result
  for (Op& op : ops) {
    std::erase_if(in_flight, [&](std::size_t pending) {
      if (!conflicts(program, result[pending], op)) return false;
      result.push_back(wait_for(result[pending]));
      return true;
    });
    if (op.stream != Stream::compute) in_flight.push_back(result.size());
    result.push_back(std::move(op));
  }
  for (const std::size_t pending : in_flight) result.push_back(wait_for(result[pending]));
  return result;
}

/// An op that works in place consumes its input, so the wait for it cannot name that input.
void reuse_input_of_collectives(const Draft& draft, Ops& ops) {
  for (auto op = ops.begin(); op != ops.end(); ++op) {
    if (op->stream == Stream::compute || op->outputs.empty() || !works_in_place(draft, *op)) continue;
    const auto wait = std::find_if(
        op, ops.end(), [&](const Op& each) { return each.kind == OpKind::wait && each.inputs[0] == op->outputs[0]; });
    remove_from(wait->inputs, op->inputs[0]);
  }
}

void free_after_last_use(const Draft& draft, Op& op, Live& live) {
  const Program& program = draft.program;
  const auto is_managed = [&](TensorId id) { return program.tensors[id].per_micro_batch; };
  for (const TensorId output : op.outputs) {
    if (op.piece.index == 0 && is_managed(output) && !live.test_set(output, false)) op.frees.push_back(output);
  }
  for_each_use(op, [&](TensorId id) {
    const TensorId root = program.root_of(id);
    if (is_managed(root) && !live.test_set(root)) op.frees.push_back(root);
  });
  op.reuses_input = works_in_place(draft, op) && !op.outputs.empty() && remove_from(op.frees, op.inputs[0]);
  if (op.kind == OpKind::move && !op.reuses_input)
    fail("{} is used after it is passed on", program.tensors[op.inputs[0]].name);
}

/// Takes what is live after the block, and returns what must be live before it.
Live assign(Draft& draft, int block, Live live) {
  if (block < 0) return live;
  Ops& ops = draft.program.blocks[block].ops;
  ops = with_waits(draft.program, std::move(ops));
  reuse_input_of_collectives(draft, ops);
  for (const Op& op : ops) {
    if (op.kind == OpKind::move && draft.passes_between_units(op.outputs[0])) live.set(op.outputs[0]);
  }
  for (Op& op : std::views::reverse(ops)) free_after_last_use(draft, op, live);
  for (std::size_t id = live.find_first(); id != Live::npos; id = live.find_next(id))
    live[id] = !draft.passes_between_units(static_cast<TensorId>(id));
  return live;
}

}  // namespace

void assign_lifetimes(Draft& draft) {
  const Live nothing(draft.program.tensors.size());
  for (const Unit& unit : draft.reference_units) assign(draft, unit.passes.at(0).forward, nothing);
  for (Unit& unit : draft.units) {
    const ComputeBlocks& blocks = unit.compute;
    Live saved_plainly;
    for (auto& [savers, pass] : unit.passes) {
      const Live saved = assign(draft, pass.backward, assign(draft, pass.weight_gradient, nothing));
      ensure(assign(draft, pass.forward, saved).none(), "the {} reads a tensor that nothing writes", unit.name);
      pass.saved = members_of(saved);
      if (savers == 0) saved_plainly = saved;
    }
    Live checkpoint;
    Live kept = nothing;
    for (const TensorId id : unit.cast_weights) kept.set(id);
    for (const int opens : {0, 1}) {
      for (const int replay : blocks.replay[opens]) checkpoint = assign(draft, replay, saved_plainly);
      if (opens == 0 && blocks.replay[0][0] >= 0) kept |= checkpoint;
    }
    assign(draft, blocks.forward_keeping_nothing, kept);
    assign(draft, blocks.forward_keeping_input, kept | checkpoint);
    unit.checkpoint = members_of(checkpoint);
  }
  for (Block& block : draft.program.blocks) {
    for (Op& op : block.ops) {
      if (op.kind == OpKind::release) op.frees = op.inputs;
    }
  }
}

}  // namespace shardlab
