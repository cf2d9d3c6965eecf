#include "collectives/groups.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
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

Runs runs_of(const Topology& topology, const std::vector<int>& cards) {
  const auto longest_run = [&](int longest, auto part_of) {
    for (int index = 1; index < std::ssize(cards) && longest > 1; ++index) {
      if (part_of(cards[index - 1]) != part_of(cards[index])) longest = std::gcd(longest, index);
    }
    return longest;
  };
  Runs runs;
  runs.supernode = longest_run(static_cast<int>(cards.size()), [&](int card) { return topology.supernode_of(card); });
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

}  // namespace

Groups::Groups(const Topology& topology, std::vector<std::vector<int>> cards_by_rank)
    : cards_(std::move(cards_by_rank)), seats_(topology.cluster().cards) {
  ensure(!cards_.empty() && !cards_.front().empty(), "a communicator needs a group with a card in it");
  size_ = static_cast<int>(cards_.front().size());
  for (int group = 0; group < count(); ++group) seat(group);
  find_shapes(topology);
  find_representatives(topology);
}

Member Groups::member_on(int card) const {
  ensure(has(card), "card {} is in none of the groups", card);
  return seats_[card].member;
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

void Groups::find_shapes(const Topology& topology) {
  std::unordered_map<std::uint64_t, int> known;
  shape_of_.reserve(cards_.size());
  for (int group = 0; group < count(); ++group) {
    Fingerprint shape;
    int pod = -1;
    int supernode = -1;
    for (const int card : cards_[group]) {
      const int slot = card % topology.pod_cards();
      const int own_supernode = topology.supernode_of(card);
      const int new_pod = std::exchange(pod, card - slot) != card - slot ? 1 : 0;
      const int new_supernode = std::exchange(supernode, own_supernode) != own_supernode ? 2 : 0;
      shape.add(4 * slot + new_pod + new_supernode, seats_[card].rank);
    }
    const auto [entry, added] = known.try_emplace(shape.bits, shapes());
    if (added) shapes_.push_back({group, runs_of(topology, cards_[group])});
    shape_of_.push_back(entry->second);
  }
}

// In the middle of a group every algorithm looks the same from each pod of one layout. The ends of a group or of its
// part in a supernode, and ranks that are out of order, set a pod apart.
void Groups::find_representatives(const Topology& topology) {
  const bool has_supernodes = topology.supernode_of(topology.cluster().cards_per_node) == 0;
  std::unordered_set<std::uint64_t> known;
  for (int pod = 0; pod < std::ssize(seats_); pod += topology.pod_cards()) {
    Fingerprint sort;
    for (int card = pod; card < std::min<int64_t>(pod + topology.pod_cards(), std::ssize(seats_)); ++card) {
      if (!has(card)) continue;
      const auto [group, index] = seats_[card].member;
      const auto beside = [&, own = group](int other) {
        if (other < 0 || other == size_) return 0;
        const int neighbour = cards_[own][other];
        if (neighbour >= pod && neighbour < pod + topology.pod_cards()) return 3 + neighbour - pod;
        return has_supernodes && topology.supernode_of(neighbour) == topology.supernode_of(card) ? 1 : 2;
      };
      sort.add(card - pod, shape_of_[group]);
      sort.add(beside(index - 1), beside(index + 1));
      if (seats_[card].rank != index) sort.add(-1, index);
    }
    if (sort.bits != 0 && known.insert(sort.bits).second) representative_pods_.push_back(pod);
  }
}

}  // namespace shardlab
