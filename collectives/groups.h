#pragma once

#include <vector>

#include "collectives/algorithms/algorithms.h"
#include "hardware/topology.h"

namespace shardlab {

/// A group's members are numbered in the order of their cards, which puts the members of an island side by side.
struct Member {
  int group = -1;
  int index = 0;
};

/// Where a communicator's groups lie on the link graph.
class Groups {
 public:
  /// Groups are disjoint and of one size, and list their cards by rank.
  Groups(const Topology& topology, std::vector<std::vector<int>> cards_by_rank);

  [[nodiscard]] int count() const { return static_cast<int>(cards_.size()); }
  [[nodiscard]] int size() const { return size_; }

  [[nodiscard]] Member member_on(int card) const;
  [[nodiscard]] int card_of(Member member) const { return cards_[member.group][member.index]; }
  [[nodiscard]] int rank_of(Member member) const { return ranks_[card_of(member)]; }

  /// Rows are as long as they can be while equal. A group with 8 cards in one island and 4 in the next has 3 rows of 4.
  [[nodiscard]] Grid grid(int group) const { return {size_ / columns_[group], columns_[group]}; }

  /// Whether the groups use every cell that they touch in the same way, so that one cell can stand for all.
  [[nodiscard]] bool cells_alike() const { return cells_alike_; }
  /// The members in one cell if the cells are alike, and otherwise all; those of a group together.
  [[nodiscard]] const std::vector<Member>& representatives() const { return representatives_; }

 private:
  void place(const Topology& topology, int group);
  [[nodiscard]] bool find_cells_alike(const Topology& topology) const;

  std::vector<std::vector<int>> cards_;  ///< by group, ascending
  int size_ = 0;
  std::vector<int> columns_;     ///< by group
  std::vector<Member> members_;  ///< by card
  std::vector<int> ranks_;       ///< by card
  bool cells_alike_ = false;
  std::vector<Member> representatives_;
};

}  // namespace shardlab
