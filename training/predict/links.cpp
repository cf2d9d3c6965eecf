#include "training/predict/links.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/errors.h"

namespace shardlab {
namespace {

/// Beyond this many cards, a stage's first cards stand for the rest: the pattern of links repeats.
constexpr int kCardsCountedInFull = 128;
constexpr int kCardsSampled = 16;

CollectiveKind collective_kind(OpKind kind) {
  switch (kind) {
    case OpKind::all_reduce: return CollectiveKind::all_reduce;
    case OpKind::reduce_scatter: return CollectiveKind::reduce_scatter;
    case OpKind::all_gather: return CollectiveKind::all_gather;
    default: fail("{} is not a collective", name_of(kind));
  }
}

std::vector<int> counted_cards(const Mesh& mesh, int stage) {
  const std::size_t limit = mesh.cards() <= kCardsCountedInFull ? kCardsCountedInFull : kCardsSampled;
  std::vector<int> cards;
  for (int card = mesh.moved(0, Axis::pipeline, stage); card < mesh.cards() && cards.size() < limit; ++card) {
    if (mesh.coordinate(Axis::pipeline, card) == stage) cards.push_back(card);
  }
  return cards;
}

}  // namespace

Links::Links(const Program& program, const Cluster& cluster) : topology_(cluster) {
  for (const Block& block : program.blocks) {
    for (const Op& op : block.ops) {
      std::unique_ptr<Communicator>& made = communicators_[static_cast<int>(op.group)];
      if (is_collective(op.kind) && !made) {
        made = std::make_unique<Communicator>(topology_, program.mesh.all_groups(op.group));
      }
    }
  }
}

TensorId full_buffer_of(const Op& op) {
  if (!op.updates.empty()) return op.updates[0];
  return op.kind == OpKind::reduce_scatter ? op.inputs[0] : op.outputs[0];
}

Collective collective_of(const Program& program, const Op& op, const Bindings& bindings) {
  const Tensor& buffer = program.tensors[full_buffer_of(op)];
  return {collective_kind(op.kind), buffer.elements(bindings), buffer.dtype};
}

int64_t communicator_bytes(const Program& program, const CardSpec& card, int stage) {
  const Mesh& mesh = program.mesh;
  const int first = mesh.moved(0, Axis::pipeline, stage);
  // Two kinds of group with the same members share a communicator.
  std::set<std::array<int, 3>> distinct;
  for_each_op(program, program.stages[stage], [&](const Op& op, int64_t /*times*/) {
    if (!is_collective(op.kind)) return;
    const int size = mesh.size(op.group);
    distinct.insert({size, mesh.member(op.group, first, 1), mesh.member(op.group, first, size - 1)});
  });
  return static_cast<int64_t>(distinct.size()) * card.communicator_bytes;
}

void keep_most(SentBytes& most, const PerLinkClass<int64_t>& card) {
  most.card_link = std::max(most.card_link, card[static_cast<int>(LinkClass::card_link)]);
  most.pcie = std::max(most.pcie, card[static_cast<int>(LinkClass::pcie)]);
  most.network = std::max(most.network, card[static_cast<int>(LinkClass::network)]);
}

SentBytes count_sent_bytes(const Program& program, const Links& links) {
  SentBytes most;
  for (int stage = 0; stage < std::ssize(program.stages); ++stage) {
    std::map<std::tuple<Group, CollectiveKind, int64_t, DType>, int64_t> calls;
    for_each_op(program, program.stages[stage], [&](const Op& op, int64_t times) {
      if (!is_collective(op.kind)) return;
      const Collective call = collective_of(program, op, program.typical);
      calls[{op.group, call.kind, call.elements, call.dtype}] += times;
    });
    for (const int card : counted_cards(program.mesh, stage)) {
      PerLinkClass<int64_t> sent{};
      for (const auto& [call, times] : calls) {
        const auto& [group, kind, elements, dtype] = call;
        const PerLinkClass<int64_t> once = links.communicator(group).sent_bytes({kind, elements, dtype}, card);
        for (std::size_t link = 0; link < kLinkClasses; ++link) sent[link] += times * once[link];
      }
      keep_most(most, sent);
    }
  }
  return most;
}

}  // namespace shardlab
