#include "collectives/algorithms/groups.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "core/errors.h"
#include "core/random.h"

namespace shardlab {
namespace {

/// Stands for a list of numbers. Two lists in one communicator are most unlikely to share 64 bits.
struct Fingerprint {
  std::uint64_t bits = 0;
  void add(int first, int second) {
    bits = mix_bits(bits + 1 + (static_cast<std::uint64_t>(first) << 32U) + static_cast<std::uint32_t>(second));
  }
};

/// Of a group of `size` whose members begin with `cards`.
Runs runs_of(const Topology& topology, const std::vector<int>& cards, int size) {
  const auto longest_run = [&](int longest, auto part_of) {
    for (int index = 1; index < std::ssize(cards) && longest > 1; ++index) {
      if (part_of(cards[index - 1]) != part_of(cards[index])) longest = std::gcd(longest, index);
    }
    return longest;
  };
  Runs runs;
  runs.supernode = longest_run(size, [&](int card) { return topology.supernode_of(card); });
  runs.node = longest_run(runs.supernode, [&](int card) { return topology.node_of(card); });
  runs.island = longest_run(runs.node, [&](int card) { return topology.island_of(card); });
  for (std::size_t first = 0, last = 0; last < cards.size(); ++last) {
    while (cards[first] / topology.pod_cards() != cards[last] / topology.pod_cards() &&
           topology.supernode_of(cards[first]) != topology.supernode_of(cards[last])) {
      ++first;
    }
    runs.most_together = std::max(runs.most_together, static_cast<int>(last - first + 1));
  }
  return runs;
}

/// The first card of the first pod, from `pod` on, that is not known to repeat an earlier one.
int skip_repeats(const Topology& topology, StridedGroups groups, int pod) {
  // Cards from `begin` to `end` have the same parts in their groups every `period` cards.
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
      seats_(cluster_cards_) {
  ensure(!cards_.empty() && !cards_.front().empty(), "a communicator needs a group with a card in it");
  size_ = static_cast<int>(cards_.front().size());
  for (int group = 0; group < count(); ++group) seat(group);
  for (int group = 0; group < count(); ++group) shape_of_.push_back(classify(topology, group, size_));
  find_representatives(topology);
}

// The links repeat with each cell, so a group's shape follows from where in a cell it starts, and its members come back
// to that place within as many strides as a cell has cards. Two such rounds show every run.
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
  return strided_ ? strided_->member_on(card) : seats_[card].member;
}

void Groups::seat(int group) {
  std::vector<int>& cards = cards_[group];
  ensure(std::ssize(cards) == size_, "groups of {} and {} cards cannot share a communicator", size_, cards.size());
  for (int rank = 0; rank < size_; ++rank) {
    const int card = cards[rank];
    ensure(card >= 0 && card < std::ssize(seats_), "there is no card {} among {}", card, seats_.size());
    ensure(!has(card), "card {} is listed twice in a communicator", card);
    seats_[card] = {{group, rank}, rank, rank};
  }
  if (std::ranges::is_sorted(cards)) return;
  std::ranges::sort(cards);
  for (int index = 0; index < size_; ++index) {
    seats_[cards[index]].member.index = index;
    seats_[cards[seats_[cards[index]].rank]].index_of_rank = index;
  }
}

int Groups::classify(const Topology& topology, int group, int members) {
  Fingerprint shape;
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
  const auto [entry, added] = shape_by_fingerprint_.try_emplace(shape.bits, shapes());
  if (added) {
    std::vector<int> cards(members);
    for (int index = 0; index < members; ++index) cards[index] = card_of({group, index});
    shapes_.push_back({group, runs_of(topology, cards, size_)});
  }
  return entry->second;
}

// In the middle of a group every algorithm looks the same from each pod of one layout. The ends of a group or of its
// part in a supernode, and ranks that are out of order, set a pod apart.
void Groups::find_representatives(const Topology& topology) {
  const bool has_supernodes = topology.supernode_of(topology.cluster().cards_per_node) == 0;
  std::unordered_set<std::uint64_t> known;
  for (int pod = 0; pod < cluster_cards_; pod += topology.pod_cards()) {
    if (strided_) pod = skip_repeats(topology, *strided_, pod);
    Fingerprint sort;
    for (int card = pod; card < std::min(pod + topology.pod_cards(), cluster_cards_); ++card) {
      if (!has(card)) continue;
      const auto [group, index] = member_on(card);
      const auto beside = [&, own = group](int other) {
        if (other < 0 || other == size_) return 0;
        const int neighbour = card_of({own, other});
        if (neighbour >= pod && neighbour < pod + topology.pod_cards()) return 3 + neighbour - pod;
        return has_supernodes && topology.supernode_of(neighbour) == topology.supernode_of(card) ? 1 : 2;
      };
      sort.add(card - pod, shape_of(group));
      sort.add(beside(index - 1), beside(index + 1));
      if (rank_of({group, index}) != index) sort.add(-1, index);
    }
    if (sort.bits != 0 && known.insert(sort.bits).second) representative_pods_.push_back(pod);
  }
}

}  // namespace shardlab
