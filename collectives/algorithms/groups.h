#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "hardware/topology.h"

namespace shardlab {

/// A group's members are numbered in the order of their cards, which puts neighbours side by side.
struct Member {
  int group = -1;
  int index = 0;
};

/// How many consecutive members of a group share each part of the cluster, as the largest size that holds throughout
/// the group. Each divides the next. A group with 8 cards in one node and 4 in the next has `node` = 4.
struct Locality {
  int island = 1;  ///< in one node, and joined by card links
  int node = 1;
  int supernode = 1;
  int far_distance = 1;  ///< members this many apart share neither a pod nor a supernode
};

/// Groups that cover every card of a cluster. A group's ranks are `stride` cards apart, so `stride` groups interleave
/// in each block of `size * stride` cards.
struct StridedGroups {
  int size = 1;
  int stride = 1;

  [[nodiscard]] int block_cards() const { return size * stride; }
  [[nodiscard]] Member member_on(int card) const {
    return {card / block_cards() * stride + card % stride, card / stride % size};
  }
  [[nodiscard]] int card_of(Member member) const {
    return member.group / stride * block_cards() + member.group % stride + member.index * stride;
  }
};

/// Where a communicator's groups lie on the link graph.
class Groups {
 public:
  /// Groups are disjoint and of one size, and list their cards by rank.
  Groups(const Topology& topology, std::vector<std::vector<int>> cards_by_rank);
  /// The same as listing those groups, in a time that does not grow with the cluster.
  Groups(const Topology& topology, StridedGroups strided);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int size() const { return size_; }

  [[nodiscard]] bool has(int card) const {
    return card >= 0 && card < cluster_cards_ && (strided_ || memberships_[card].member.group >= 0);
  }
  [[nodiscard]] Member member_on(int card) const;
  [[nodiscard]] int card_of(Member member) const {
    return strided_ ? strided_->card_of(member) : cards_[member.group][member.index];
  }
  [[nodiscard]] int rank_of(Member member) const {
    return strided_ ? member.index : memberships_[card_of(member)].rank;
  }
  [[nodiscard]] int index_of(int group, int rank) const {
    return strided_ ? rank : memberships_[card_of({group, rank})].index_of_rank;
  }

  /// Groups have the same shape if their members have the same slots in their pods, and cross pod and supernode
  /// boundaries at the same indices.
  [[nodiscard]] int shapes() const { return static_cast<int>(shapes_.size()); }
  [[nodiscard]] int shape_of(int group) const {
    return shape_of_[strided_ ? card_of({group, 0}) % shape_of_.size() : group];
  }
  [[nodiscard]] int group_of_shape(int shape) const { return shapes_[shape].group; }
  [[nodiscard]] Locality locality(int group) const { return shapes_[shape_of(group)].locality; }

  /// The first card of one pod from each equivalence class. Pods are equivalent if they hold the same parts of groups
  /// of the same shapes.
  [[nodiscard]] const std::vector<int>& representative_pods() const { return representative_pods_; }

 private:
  struct Membership {
    Member member;
    int rank = 0;
    int index_of_rank = 0;  ///< of the member whose rank is this member's index
  };
  struct Shape {
    int group = 0;
    Locality locality;
  };

  void add_members(int group);
  /// The index of a group's shape, which its first `members` members must determine. A new shape is added.
  int classify(const Topology& topology, int group, int members);
  void find_representatives(const Topology& topology);

  int cluster_cards_ = 0;
  int count_ = 0;
  int size_ = 0;
  std::optional<StridedGroups> strided_;
  std::vector<std::vector<int>> cards_;  ///< by listed group, ascending
  std::vector<Membership> memberships_;  ///< by card, for listed groups
  std::vector<int> shape_of_;            ///< by listed group, or by the place in a cell of a strided group's first card
  std::unordered_map<std::uint64_t, int> shape_by_hash_;
  std::vector<Shape> shapes_;
  std::vector<int> representative_pods_;
};

}  // namespace shardlab
