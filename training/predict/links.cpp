#include "training/predict/links.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/errors.h"
#include "core/units.h"
#include "training/predict/time/stage_traffic.h"

namespace shardlab {
namespace {

/// Beyond this many cards, a stage's first cards stand for the rest: the pattern of links repeats.
constexpr int kCardsCountedInFull = 128;
constexpr int kCardsSampled = 16;

CollectiveKind collective_kind(OpKind kind) {
  static const std::map<OpKind, CollectiveKind> kinds = {{OpKind::all_reduce, CollectiveKind::all_reduce},
                                                         {OpKind::reduce_scatter, CollectiveKind::reduce_scatter},
                                                         {OpKind::all_gather, CollectiveKind::all_gather},
                                                         {OpKind::all_to_all, CollectiveKind::all_to_all},
                                                         {OpKind::shift, CollectiveKind::shift}};
  ensure(kinds.contains(kind), "{} has no collective algorithm", name_of(kind));
  return kinds.at(kind);
}

std::vector<int> counted_cards(const Mesh& mesh, int stage) {
  const std::size_t limit = mesh.cards() <= kCardsCountedInFull ? kCardsCountedInFull : kCardsSampled;
  std::vector<int> cards;
  for (int card = mesh.moved(0, Axis::pipeline, stage); card < mesh.cards() && cards.size() < limit; ++card) {
    if (mesh.coordinate(Axis::pipeline, card) == stage) cards.push_back(card);
  }
  return cards;
}

TensorId full_buffer_of(const Op& op) {
  if (!op.updates.empty()) return op.updates[0];
  const bool returns_from_experts = op.kind == OpKind::all_to_all && op.inverse;
  return op.kind == OpKind::reduce_scatter || returns_from_experts ? op.inputs[0] : op.outputs[0];
}

}  // namespace

int peer_card(const Mesh& mesh, const Op& op, int card) {
  return mesh.moved(card, Axis::pipeline, peer_stage(op, mesh.coordinate(Axis::pipeline, card)));
}

int64_t bytes_sent(const Program& program, const Op& send, const Bindings& bindings) {
  return program.tensors[send.inputs[0]].bytes(bindings) / program.mesh.size(send.group);
}

Links::Links(const Program& program, const Cluster& cluster)
    : fabric_(std::make_shared<Fabric>(cluster)), mesh_(program.mesh) {}

Links::Links(const Program& program, const Links& other) : fabric_(other.fabric_), mesh_(program.mesh) {}

const Communicator& Links::communicator(Group group) const {
  std::shared_ptr<Communicator>& communicator = communicators_[static_cast<int>(group)];
  std::call_once(made_[static_cast<int>(group)], [&] {
    const Topology& all = topology();
    const std::optional<int> stride = mesh_.even_stride(group);
    if (!stride || mesh_.cards() != all.cluster().cards) {
      communicator = std::make_shared<Communicator>(all, mesh_.all_groups(group));
      return;
    }
    const std::scoped_lock lock(fabric_->mutex);
    std::shared_ptr<Communicator>& shared = fabric_->strided[{mesh_.size(group), *stride}];
    if (!shared) shared = std::make_shared<Communicator>(all, Groups(all, StridedGroups{mesh_.size(group), *stride}));
    communicator = shared;
  });
  return *communicator;
}

double time_send(const Program& program, const Topology& topology, const Op& send, int stage,
                 const Bindings& bindings) {
  const int64_t bytes = bytes_sent(program, send, bindings);
  std::vector<Copy> copies;
  for (const int card : counted_cards(program.mesh, stage)) {
    copies.push_back({card, peer_card(program.mesh, send, card), bytes});
  }
  return std::ranges::max(time_traffic(topology, copies).arrival_s);
}

Collective collective_of(const Program& program, const Op& op, const Bindings& bindings) {
  const Tensor& buffer = program.tensors[full_buffer_of(op)];
  const int64_t rows = op.piece.segments * op.piece.rows_of(buffer.rows.value(bindings) / op.piece.segments);
  const int64_t elements = rows * buffer.stored_cols(bindings);
  // Routed tokens are taken to go to all ranks alike.
  const int parts = op.kind == OpKind::all_to_all ? program.mesh.size(op.group) : 1;
  return {collective_kind(op.kind), round_up(elements, parts), buffer.dtype};
}

int64_t communicator_bytes(const Program& program, const CardSpec& card, int stage) {
  const Mesh& mesh = program.mesh;
  const int first = mesh.moved(0, Axis::pipeline, stage);
  std::set<std::array<int, 4>> distinct;
  std::set<int> neighbours;
  for_each_op(program, program.stages[stage], [&](const Op& op, int64_t /*times*/) {
    if (op.kind == OpKind::send) neighbours.insert(peer_card(mesh, op, first));
    if (!is_collective(op.kind)) return;
    const int size = mesh.size(op.group);
    const int kind = program.other_communicators ? static_cast<int>(op.group) : 0;
    distinct.insert({kind, size, mesh.member(op.group, first, 1), mesh.member(op.group, first, size - 1)});
  });
  const int64_t groups = std::ssize(distinct) + program.other_communicators.value_or(0);
  return groups * card.communicator_bytes + std::ssize(neighbours) * card.p2p_communicator_bytes;
}

void keep_most(SentBytes& most, const PerLinkClass<int64_t>& card) {
  most.card_link = std::max(most.card_link, card[static_cast<int>(LinkClass::card_link)]);
  most.pcie = std::max(most.pcie, card[static_cast<int>(LinkClass::pcie)]);
  most.network = std::max(most.network, card[static_cast<int>(LinkClass::network)]);
}

SentBytes count_sent_bytes(const Program& program, const Links& links) {
  SentBytes most;
  for (int stage = 0; stage < std::ssize(program.stages); ++stage) {
    const StageTraffic traffic(program, stage);
    for (const int card : counted_cards(program.mesh, stage)) keep_most(most, traffic.sent_by(card, links));
  }
  return most;
}

}  // namespace shardlab
