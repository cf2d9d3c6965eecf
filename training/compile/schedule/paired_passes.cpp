// Two passes take turns, and each gives way where it would wait for its experts' tokens. For a layer of each, that is
// the order of MindSpeed's --moe-fb-overlap:
//
//   compute stream       forward attention   backward experts   forward experts     backward attention
//   expert group         backward combine    forward dispatch   backward dispatch   forward combine
#include "training/compile/schedule/paired_passes.h"

#include <fmt/core.h>

#include <utility>

namespace shardlab {
namespace {

/// The counts that size an exchange are too small to hide. One that is repeated has no turn of the other pass to
/// hide behind, and would put the two passes' layers out of step.
bool exchanges_tokens(const Program& program, const Op& op) {
  if (op.stream != Stream::communication || op.group != Group::expert || op.phase == Phase::recompute) return false;
  return !op.outputs.empty() &&
         (op.kind == OpKind::all_to_all || program.tensors[op.outputs[0]].rows.symbol != Symbol::one);
}

}  // namespace

std::vector<std::span<const Op>> cut_at_exchanges(const Program& program, const Ops& ops) {
  std::vector<std::span<const Op>> parts;
  std::set<TensorId> under_way;
  auto first = ops.begin();
  for (auto op = ops.begin(); op != ops.end(); ++op) {
    if (exchanges_tokens(program, *op)) under_way.insert(op->outputs[0]);
    if (op->kind != OpKind::wait || !under_way.contains(op->inputs[0])) continue;
    parts.emplace_back(std::exchange(first, op), op);
    under_way.clear();
  }
  parts.emplace_back(first, ops.end());
  return parts;
}

int PairedPasses::routine_of(int forward, int backward) {
  const auto [known, is_new] = routines_.try_emplace({forward, backward});
  if (!is_new) return known->second;
  // The backward pass opens, since its first exchange comes before its layer's work, and the forward pass's after.
  const std::array passes = {turns_of(backward, true), turns_of(forward, false)};
  Routine paired;
  for (std::size_t turn = 0; turn < std::max(passes[0].size(), passes[1].size()); ++turn) {
    for (const std::vector<Routine>& turns : passes) {
      if (turn < turns.size()) paired.insert(paired.end(), turns[turn].begin(), turns[turn].end());
    }
  }
  return known->second = draft_.add_routine(std::move(paired));
}

std::vector<Routine> PairedPasses::turns_of(int routine, bool for_partner) {
  std::vector<Routine> turns(1);
  for (const Call& call : draft_.program.routines[routine]) {
    const std::vector<int>& parts = parts_of(call.block);
    for (const int part : parts) {
      if (part != parts.front()) turns.emplace_back();
      turns.back().push_back({part, call.layer, for_partner});
    }
  }
  return turns;
}

const std::vector<int>& PairedPasses::parts_of(int block) {
  const auto [known, is_new] = parts_.try_emplace(block);
  std::vector<int>& parts = known->second;
  if (!is_new) return parts;
  const Block whole = draft_.program.blocks[block];  // a copy, as adding blocks moves them
  const std::vector<std::span<const Op>> cut = cut_at_exchanges(draft_.program, whole.ops);
  if (cut.size() == 1) return parts = {block};
  for (const std::span<const Op> ops : cut) {
    parts.push_back(
        draft_.add_block(fmt::format("{}, part {}", whole.name, parts.size() + 1), {ops.begin(), ops.end()}));
  }
  return parts;
}

}  // namespace shardlab
