#include "collectives/groups.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/errors.h"

namespace shardlab {

Groups::Groups(const Topology& topology, std::vector<std::vector<int>> cards_by_rank)
    : cards_(std::move(cards_by_rank)), members_(topology.cluster().cards), ranks_(topology.cluster().cards) {
  ensure(!cards_.empty() && !cards_.front().empty(), "a communicator needs a group with a card in it");
  size_ = static_cast<int>(cards_.front().size());
  for (int group = 0; group < count(); ++group) place(topology, group);

  cells_alike_ = find_cells_alike(topology);
  const int cell_begin = cards_[0][0] - cards_[0][0] % topology.cell_cards();
  for (int group = 0; group < count(); ++group) {
    const std::vector<int>& cards = cards_[group];
    const auto first = cells_alike_ ? std::lower_bound(cards.begin(), cards.end(), cell_begin) : cards.begin();
    const auto last =
        cells_alike_ ? std::lower_bound(first, cards.end(), cell_begin + topology.cell_cards()) : cards.end();
    for (auto card = first; card != last; ++card) representatives_.push_back(members_[*card]);
  }
}

Member Groups::member_on(int card) const {
  ensure(card >= 0 && card < std::ssize(members_) && members_[card].group >= 0, "card {} is in none of the groups",
         card);
  return members_[card];
}

void Groups::place(const Topology& topology, int group) {
  std::vector<int>& cards = cards_[group];
  ensure(std::ssize(cards) == size_, "groups of {} and {} cards cannot share a communicator", size_, cards.size());
  for (int rank = 0; rank < size_; ++rank) {
    const int card = cards[rank];
    ensure(card >= 0 && card < std::ssize(members_), "there is no card {} among {}", card, members_.size());
    ensure(members_[card].group < 0, "card {} is listed twice in a communicator", card);
    members_[card].group = group;
    ranks_[card] = rank;
  }
  if (!std::is_sorted(cards.begin(), cards.end())) std::sort(cards.begin(), cards.end());

  int columns = size_;
  int island = topology.island_of(cards[0]);
  for (int index = 1; index < size_; ++index) {
    members_[cards[index]].index = index;
    if (columns == 1) continue;
    const int previous_island = std::exchange(island, topology.island_of(cards[index]));
    if (island != previous_island) columns = std::gcd(columns, index);
  }
  columns_.push_back(columns);
}

// A slot is a card's place in its cell. Cells are alike if each group takes the same slots in all its cells, groups
// that share a slot share all their slots, and every cell in use has the same slots in use. All algorithms look the
// same from every row, so moving each group on by one cell then maps the traffic onto itself.
bool Groups::find_cells_alike(const Topology& topology) const {
  const int cell_cards = topology.cell_cards();
  const int first_cell = cards_[0][0] / cell_cards;
  const auto per_cell =
      std::count_if(cards_[0].begin(), cards_[0].end(), [&](int card) { return card < (first_cell + 1) * cell_cards; });
  if (size_ % per_cell != 0) return false;

  std::vector<int> leading_slot(cell_cards, -1);
  std::vector<int> cards_in_cell(members_.size() / cell_cards + 1);
  for (const std::vector<int>& cards : cards_) {
    const int leader = cards[0] % cell_cards;
    int previous_cell = -1;
    for (auto run = cards.begin(); run != cards.end(); run += per_cell) {
      const int cell = *run / cell_cards;
      if (cell == std::exchange(previous_cell, cell)) return false;
      cards_in_cell[cell] += static_cast<int>(per_cell);
      for (int index = 0; index < per_cell; ++index) {
        const int slot = run[index] - cell * cell_cards;
        if (slot >= cell_cards || slot - leader != cards[index] - cards[0]) return false;
        if (leading_slot[slot] >= 0 && leading_slot[slot] != leader) return false;
        leading_slot[slot] = leader;
      }
    }
  }
  const auto slots = std::count_if(leading_slot.begin(), leading_slot.end(), [](int leader) { return leader >= 0; });
  return std::all_of(cards_in_cell.begin(), cards_in_cell.end(),
                     [&](int cards) { return cards == 0 || cards == slots; });
}

}  // namespace shardlab
