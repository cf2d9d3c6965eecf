#pragma once

#include <vector>

#include "hardware/topology.h"

namespace shardlab {

/// A group's members are numbered in the order of their cards, which puts neighbours side by side.
struct Member {
  int group = -1;
  int index = 0;
};

/// The longest equal runs of a group's members that stay in one part of the cluster. Each divides the next. A group
/// with 8 cards in one node and 4 in the next has runs of 4 to a node.
struct Runs {
  int island = 1;  ///< in one node, and joined by card links
  int node = 1;
  int supernode = 1;
  int most_together = 1;  ///< members this many apart share neither a pod nor a supernode
};

/// Where a communicator's groups lie on the link graph.
class Groups {
 public:
  /// Groups are disjoint and of one size, and list their cards by rank.
  Groups(const Topology& topology, std::vector<std::vector<int>> cards_by_rank);

  [[nodiscard]] int count() const { return static_cast<int>(cards_.size()); }
  [[nodiscard]] int size() const { return size_; }

  [[nodiscard]] bool has(int card) const {
    return card >= 0 && card < std::ssize(seats_) && seats_[card].member.group >= 0;
  }
  [[nodiscard]] Member member_on(int card) const;
  [[nodiscard]] int card_of(Member member) const { return cards_[member.group][member.index]; }
  [[nodiscard]] int rank_of(Member member) const { return seats_[card_of(member)].rank; }
  [[nodiscard]] int index_of(int group, int rank) const { return seats_[card_of({group, rank})].index_of_rank; }

  /// Groups have the same shape if their members take the same places in pods, and change pod and supernode alike.
  [[nodiscard]] int shapes() const { return static_cast<int>(shapes_.size()); }
  [[nodiscard]] int shape_of(int group) const { return shape_of_[group]; }
  [[nodiscard]] int group_of_shape(int shape) const { return shapes_[shape].group; }
  [[nodiscard]] Runs runs(int group) const { return shapes_[shape_of(group)].runs; }

  /// The first card of one pod of each sort. Pods are of a sort if they hold the same parts of groups of the same
  /// shapes.
  [[nodiscard]] const std::vector<int>& representative_pods() const { return representative_pods_; }

 private:
  struct Seat {
    Member member;
    int rank = 0;
    int index_of_rank = 0;  ///< of the member whose rank is this member's index
  };
  struct Shape {
    int group = 0;
    Runs runs;
  };

  void seat(int group);
  void find_shapes(const Topology& topology);
  void find_representatives(const Topology& topology);

  std::vector<std::vector<int>> cards_;  ///< by group, ascending
  int size_ = 0;
  std::vector<Seat> seats_;    ///< by card
  std::vector<int> shape_of_;  ///< by group
  std::vector<Shape> shapes_;
  std::vector<int> representative_pods_;
};

}  // namespace shardlab
