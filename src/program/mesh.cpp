#include "program/mesh.h"

#include <algorithm>
#include <numeric>

#include "core/errors.h"

namespace shardlab {

std::string_view name_of(Group group) {
  static constexpr std::array<std::string_view, kGroups> kNames = {
      "self",          "tensor",         "KV copy",   "context", "inner context",
      "outer context", "shard",          "regather",  "replica", "expert",
      "expert shard",  "expert replica", "embedding", "world",   "expert tensor"};
  return kNames[static_cast<int>(group)];
}

Mesh::Mesh(const MeshShape& shape) : sizes_{shape.tensor, shape.context, shape.data, shape.pipeline} {
  for (const Axis axis : shape.order) {
    strides_[static_cast<int>(axis)] = cards_;
    cards_ *= size(axis);
  }
  const int copies = shape.context * shape.data;
  const int folded = shape.tensor / shape.expert_tensor;
  const Line experts = folded > 1 ? Line::experts : Line::copies;
  ensure(copies % shape.shard == 0 && folded * copies % shape.expert == 0 && shape.tensor % shape.kv_copies == 0,
         "groups of {}, {} and {} do not divide their axes", shape.shard, shape.expert, shape.kv_copies);
  const int expert_span = std::lcm(folded * shape.shard, shape.expert);
  spans_ = {{
      {Line::cards, 1, 1},
      {Line::tensor, 1, shape.tensor},
      {Line::tensor, 1, shape.kv_copies},
      {Line::copies, 1, shape.context},
      {Line::copies, 1, shape.context_inner},
      {Line::copies, shape.context_inner, shape.context / shape.context_inner},
      {Line::copies, 1, shape.shard},
      {Line::copies, 1, shape.regather},
      {Line::copies, shape.shard, copies / shape.shard},
      {experts, 1, shape.expert},
      {experts, shape.expert, expert_span / shape.expert},
      {experts, expert_span, folded * copies / expert_span},
      {Line::pipeline, std::max(1, shape.pipeline - 1), std::min(2, shape.pipeline)},
      {Line::cards, 1, cards_},
      {Line::tensor, 1, shape.expert_tensor},
  }};
}

int Mesh::position(Line line, int card) const {
  switch (line) {
    case Line::tensor: return coordinate(Axis::tensor, card);
    case Line::copies: return coordinate(Axis::context, card) + size(Axis::context) * coordinate(Axis::data, card);
    case Line::experts:
      return (coordinate(Axis::tensor, card) + size(Axis::tensor) * position(Line::copies, card)) /
             size(Group::expert_tensor);
    case Line::pipeline: return coordinate(Axis::pipeline, card);
    case Line::cards: break;
  }
  return card;
}

int Mesh::card_at(Line line, int card, int position) const {
  switch (line) {
    case Line::tensor: return moved(card, Axis::tensor, position);
    case Line::copies:
      return moved(moved(card, Axis::context, position % size(Axis::context)), Axis::data,
                   position / size(Axis::context));
    case Line::experts: {
      const int place = position * size(Group::expert_tensor) + rank(Group::expert_tensor, card);
      return card_at(Line::copies, moved(card, Axis::tensor, place % size(Axis::tensor)), place / size(Axis::tensor));
    }
    case Line::pipeline: return moved(card, Axis::pipeline, position);
    case Line::cards: break;
  }
  return position;
}

int Mesh::rank(Group group, int card) const {
  const Span& along = span(group);
  return position(along.line, card) / along.step % along.size;
}

int Mesh::member(Group group, int card, int rank) const {
  const Span& along = span(group);
  return card_at(along.line, card, position(along.line, card) + (rank - this->rank(group, card)) * along.step);
}

std::vector<int> Mesh::members(Group group, int card) const {
  const Span& along = span(group);
  const int first = position(along.line, card) - rank(group, card) * along.step;
  std::vector<int> cards(along.size);
  for (int r = 0; r < along.size; ++r) cards[r] = card_at(along.line, card, first + r * along.step);
  return cards;
}

std::vector<std::vector<int>> Mesh::all_groups(Group group) const {
  std::vector<std::vector<int>> groups;
  for (int card = 0; card < cards_; ++card) {
    const bool leads = group == Group::embedding ? coordinate(Axis::pipeline, card) == 0 : rank(group, card) == 0;
    if (leads) groups.push_back(members(group, card));
  }
  return groups;
}

std::optional<int> Mesh::even_stride(Group group) const {
  const Span& along = span(group);
  if (along.size == 1) return 1;
  const int reach = along.step * along.size;
  const auto on_line = [&](int length, int unit) {
    return length % reach == 0 ? std::optional(along.step * unit) : std::nullopt;
  };
  switch (along.line) {
    case Line::tensor: return on_line(size(Axis::tensor), stride(Axis::tensor));
    case Line::pipeline: return on_line(size(Axis::pipeline), stride(Axis::pipeline));
    case Line::cards: return on_line(cards_, 1);
    case Line::experts: {
      int length = size(Axis::tensor);
      for (const Axis next : {Axis::context, Axis::data}) {
        if (size(next) > 1 && stride(next) != length * stride(Axis::tensor)) break;
        length *= size(next);
      }
      return on_line(length / size(Group::expert_tensor), size(Group::expert_tensor) * stride(Axis::tensor));
    }
    case Line::copies: break;
  }
  const int context = size(Axis::context);
  const int copies = context * size(Axis::data);
  if (along.step % context == 0 && copies % reach == 0) return along.step / context * stride(Axis::data);
  const bool unbroken = stride(Axis::data) == context * stride(Axis::context);
  return on_line(unbroken ? copies : context, stride(Axis::context));
}

}  // namespace shardlab
