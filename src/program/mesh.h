// Which cards work together. A card is a point on four axes, and a group is the cards along part of an axis.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/axis.h"

namespace shardlab {

enum class Group : std::uint8_t {
  self,
  tensor,
  kv_copies,       ///< tensor ranks that hold the same KV head
  context,         ///< share the tokens of each sample
  context_inner,   ///< neighbours in a context group: those of a hybrid's Ulysses, or of a double ring's window
  context_outer,   ///< one rank of each such run
  shard,           ///< data and context ranks over which one copy of the state is spread
  regather,        ///< the part of a shard group that gathers weights for the backward pass
  replica,         ///< hold the same shard
  expert,          ///< hold one copy of the experts between them
  expert_shard,    ///< as shard, for an expert's state
  expert_replica,  ///< as replica, for an expert's state
  embedding,       ///< the first and last stage, which share a tied embedding
  world,
  expert_tensor,  ///< neighbours in a tensor group that split each expert
};
inline constexpr std::size_t kGroups = 15;

std::string_view name_of(Group group);

struct MeshShape {
  int tensor = 1;
  int context = 1;
  int data = 1;
  int pipeline = 1;
  int expert = 1;
  int shard = 1;
  int regather = 1;
  int kv_copies = 1;
  AxisOrder order = kTensorFirst;
  int context_inner = 1;
  int expert_tensor = tensor;
};

class Mesh {
 public:
  Mesh() : Mesh(MeshShape{}) {}
  explicit Mesh(const MeshShape& shape);

  [[nodiscard]] int cards() const { return cards_; }
  [[nodiscard]] int size(Axis axis) const { return sizes_[static_cast<int>(axis)]; }
  [[nodiscard]] int coordinate(Axis axis, int card) const { return card / stride(axis) % size(axis); }
  /// The card that differs from `card` only in having this coordinate.
  [[nodiscard]] int moved(int card, Axis axis, int to) const {
    return card + (to - coordinate(axis, card)) * stride(axis);
  }

  [[nodiscard]] int size(Group group) const { return span(group).size; }
  [[nodiscard]] int rank(Group group, int card) const;
  [[nodiscard]] int member(Group group, int card, int rank) const;
  [[nodiscard]] std::vector<int> members(Group group, int card) const;
  [[nodiscard]] std::vector<std::vector<int>> all_groups(Group group) const;
  /// How many cards apart the ranks of a group are, if they are evenly spaced and such groups take in every card.
  [[nodiscard]] std::optional<int> even_stride(Group group) const;

 private:
  /// Context and data ranks both hold whole copies of the weights, so state is spread over the two as one line. The
  /// experts' line also takes in the tensor ranks that do not split an expert.
  enum class Line : std::uint8_t { tensor, copies, experts, pipeline, cards };

  /// `size` cards along a line, `step` apart.
  struct Span {
    Line line = Line::cards;
    int step = 1;
    int size = 1;
  };

  [[nodiscard]] int stride(Axis axis) const { return strides_[static_cast<int>(axis)]; }
  [[nodiscard]] const Span& span(Group group) const { return spans_[static_cast<int>(group)]; }
  [[nodiscard]] int position(Line line, int card) const;
  [[nodiscard]] int card_at(Line line, int card, int position) const;

  std::array<int, 4> sizes_;
  std::array<int, 4> strides_{};
  std::array<Span, kGroups> spans_;
  int cards_ = 1;
};

}  // namespace shardlab
