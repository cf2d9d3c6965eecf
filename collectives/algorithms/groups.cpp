#include "collectives/algorithms/groups.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "core/errors.h"
#include "core/random.h"

namespace shardlab {
namespace {

/// Hashes a list of pairs. A 64-bit collision within one communicator is too unlikely to check for.
struct SequenceHash {
  std::uint64_t bits = 0;
  void add(int first, int second) {
    bits = mix_bits(bits + 1 + (static_cast<std::uint64_t>(first) << 32U) + static_cast<std::uint32_t>(second));
  }
};

/// The locality of a group of `size`, whose first members are on `cards`.
Locality locality_of(const Topology& topology, const std::vector<int>& cards, int size) {
  const auto longest_run = [&](int longest, auto part_of) {
    for (int index = 1; index < std::ssize(cards) && longest > 1; ++index) {
      if (part_of(cards[index - 1]) != part_of(cards[index])) longest = std::gcd(longest, index);
    }
    return longest;
  };
  Locality locality;
  locality.supernode = longest_run(size, [&](int card) { return topology.supernode_of(card); });
  locality.node = longest_run(locality.supernode, [&](int card) { return topology.node_of(card); });
  locality.island = longest_run(locality.node, [&](int card) { return topology.island_of(card); });
  for (std::size_t first = 0, last = 0; last < cards.size(); ++last) {
    while (cards[first] / topology.pod_cards() != cards[last] / topology.pod_cards() &&
           topology.supernode_of(cards[first]) != topology.supernode_of(cards[last])) {
      ++first;
    }
    locality.far_distance = std::max(locality.far_distance, static_cast<int>(last - first + 1));
  }
  return locality;
}

/// The first card of the first pod, from `pod` on, that is not known to repeat an earlier one.
int skip_repeats(const Topology& topology, StridedGroups groups, int pod) {
  // Between `begin` and `end`, the cards' roles in their groups repeat every `period` cards.
  const auto past = [&](int begin, int end, int period) {
    const bool repeats = pod - begin >= std::lcm<int64_t>(period, topology.cell_cards());
    return repeats ? std::max(pod, end - end % topology.pod_cards()) : pod;
  };
  const int block = pod - pod % groups.block_cards();
  const int same_rank = pod - pod % groups.stride;
  return std::max({past(0, topology.cluster().cards, groups.block_cards()),
                   past(block + groups.stride, block + groups.block_cards() - groups.stride, groups.stride),
                   past(same_rank, same_rank + groups.stride, 1)});
}

}  // namespace

Groups::Groups(const Topology& topology, std::vector<std::vector<int>> cards_by_rank)
    : cluster_cards_(topology.cluster().cards),
      count_(static_cast<int>(cards_by_rank.size())),
      cards_(std::move(cards_by_rank)),
      memberships_(cluster_cards_) {
  ensure(!cards_.empty() && !cards_.front().empty(), "a communicator needs a group with a card in it");
  size_ = static_cast<int>(cards_.front().size());
  for (int group = 0; group < count(); ++group) add_members(group);
  for (int group = 0; group < count(); ++group) shape_of_.push_back(classify(topology, group, size_));
  find_representatives(topology);
}

// The links repeat with each cell, so a group's shape follows from where in a cell it starts. Its members' offsets in
// their cells repeat within as many strides as a cell has cards, and two periods are enough to find its locality.
Groups::Groups(const Topology& topology, StridedGroups strided)
    : cluster_cards_(topology.cluster().cards), size_(strided.size), strided_(strided) {
  ensure(size_ > 0 && strided.stride > 0 && cluster_cards_ % (int64_t{size_} * strided.stride) == 0,
         "groups of {} with a stride of {} do not tile {} cards", size_, strided.stride, cluster_cards_);
  count_ = cluster_cards_ / size_;
  const int cell = topology.cell_cards();
  const int members = std::min(size_, 2 * (cell / std::gcd(cell, strided.stride)) + 1);
  shape_of_.assign(cell, -1);
  for (int block = 0; block < std::min(cell, count_ / strided.stride); ++block) {
    for (int place = 0; place < std::min(cell, strided.stride); ++place) {
      const int group = block * strided.stride + place;
      int& shape = shape_of_[card_of({group, 0}) % cell];
      if (shape < 0) shape = classify(topology, group, members);
    }
  }
  find_representatives(topology);
}

Member Groups::member_on(int card) const {
  ensure(has(card), "card {} is in none of the groups", card);
  return strided_ ? strided_->member_on(card) : memberships_[card].member;
}

void Groups::add_members(int group) {
  std::vector<int>& cards = cards_[group];
  ensure(std::ssize(cards) == size_, "groups of {} and {} cards cannot share a communicator", size_, cards.size());
  for (int rank = 0; rank < size_; ++rank) {
    const int card = cards[rank];
    ensure(card >= 0 && card < std::ssize(memberships_), "there is no card {} among {}", card, memberships_.size());
    ensure(!has(card), "card {} is listed twice in a communicator", card);
    memberships_[card] = {{group, rank}, rank, rank};
  }
  if (std::ranges::is_sorted(cards)) return;
  std::ranges::sort(cards);
  for (int index = 0; index < size_; ++index) {
    memberships_[cards[index]].member.index = index;
    memberships_[cards[memberships_[cards[index]].rank]].index_of_rank = index;
  }
}

int Groups::classify(const Topology& topology, int group, int members) {
  SequenceHash shape;
  int pod = -1;
  int supernode = -1;
  for (int index = 0; index < members; ++index) {
    const int card = card_of({group, index});
    const int slot = card % topology.pod_cards();
    const int own_supernode = topology.supernode_of(card);
    const int new_pod = std::exchange(pod, card - slot) != card - slot ? 1 : 0;
    const int new_supernode = std::exchange(supernode, own_supernode) != own_supernode ? 2 : 0;
    shape.add(4 * slot + new_pod + new_supernode, rank_of({group, index}));
  }
  const auto [entry, added] = shape_by_hash_.try_emplace(shape.bits, shapes());
  if (added) {
    std::vector<int> cards(members);
    for (int index = 0; index < members; ++index) cards[index] = card_of({group, index});
    shapes_.push_back({group, locality_of(topology, cards, size_)});
  }
  return entry->second;
}

// In the middle of a group, every algorithm loads all pods of one layout alike. A pod differs if it holds an end of a
// group, or of its part in a supernode, or ranks that are out of order.
void Groups::find_representatives(const Topology& topology) {
  const bool has_supernodes = topology.supernode_of(topology.cluster().cards_per_node) == 0;
  std::unordered_set<std::uint64_t> known;
  for (int pod = 0; pod < cluster_cards_; pod += topology.pod_cards()) {
    if (strided_) pod = skip_repeats(topology, *strided_, pod);
    SequenceHash signature;
    for (int card = pod; card < std::min(pod + topology.pod_cards(), cluster_cards_); ++card) {
      if (!has(card)) continue;
      const auto [group, index] = member_on(card);
      const auto beside = [&, own = group](int other) {
        if (other < 0 || other == size_) return 0;
        const int neighbour = card_of({own, other});
        if (neighbour >= pod && neighbour < pod + topology.pod_cards()) return 3 + neighbour - pod;
        return has_supernodes && topology.supernode_of(neighbour) == topology.supernode_of(card) ? 1 : 2;
      };
      signature.add(card - pod, shape_of(group));
      signature.add(beside(index - 1), beside(index + 1));
      if (rank_of({group, index}) != index) signature.add(-1, index);
    }
    if (signature.bits != 0 && known.insert(signature.bits).second) representative_pods_.push_back(pod);
  }
}

}  // namespace shardlab
