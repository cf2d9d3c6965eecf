// Turns steps, which count in members and chunks, into rounds, which count in cards and elements.
#include "collectives/cost/communicator.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "collectives/cost/choice.h"
#include "collectives/cost/cost_model.h"
#include "hardware/traffic.h"

namespace shardlab {
namespace {

/// Cuts a buffer into a chunk for each rank. Where that leaves a remainder, the first chunks are one element longer.
class Chunks {
 public:
  Chunks(int64_t elements, int ranks) : shortest_(elements / ranks), longer_(elements % ranks) {}

  [[nodiscard]] int64_t offset(int rank) const { return rank * shortest_ + std::min<int64_t>(rank, longer_); }
  [[nodiscard]] int64_t elements(int rank) const { return shortest_ + (rank < longer_ ? 1 : 0); }
  [[nodiscard]] int64_t shortest() const { return shortest_; }
  [[nodiscard]] int longer() const { return static_cast<int>(longer_); }

 private:
  int64_t shortest_;
  int64_t longer_;
};

/// Calls visit(rank) for the owner of each chunk that a move carries in one repeat of its step.
template <typename Visit>
void for_each_owner(const Groups& groups, int group, const Move& move, int shift, Visit visit) {
  for (int chunk = 0; chunk < move.count; ++chunk) {
    visit(groups.rank_of({group, wrap(move.first + shift + chunk * move.stride, groups.size())}));
  }
}

std::vector<Transfer> transfers(const Groups& groups, int group, const Chunks& chunks, const std::vector<Move>& moves,
                                int shift, int rotation, bool reduce) {
  std::vector<Transfer> all;
  for (const Move& move : moves) {
    const int peer = groups.card_of({group, wrap(move.peer + rotation, groups.size())});
    for_each_owner(groups, group, move, shift + rotation, [&](int rank) {
      if (chunks.elements(rank) == 0) return;
      if (!all.empty() && all.back().peer == peer && all.back().offset + all.back().elements == chunks.offset(rank)) {
        all.back().elements += chunks.elements(rank);
      } else {
        all.push_back({peer, chunks.offset(rank), chunks.elements(rank), reduce});
      }
    });
  }
  return all;
}

bool carries(const Move& move, int chunk, int members) {
  const int distance = wrap(move.stride > 0 ? chunk - move.first : move.first - chunk, members);
  return distance % move.stride == 0 && distance / std::abs(move.stride) < move.count;
}

int64_t elements_moved(const Groups& groups, int group, const Chunks& chunks, const Step& step, const Move& move) {
  int64_t elements = chunks.shortest() * move.count * step.repeats;
  for (int repeat = 0; chunks.longer() > 0 && repeat < step.repeats; ++repeat) {
    const int shift = repeat * step.shift;
    // Loop over whichever are fewer: the move's chunks, or the chunks that are one element longer.
    if (move.count <= chunks.longer()) {
      for_each_owner(groups, group, move, shift, [&](int rank) { elements += rank < chunks.longer() ? 1 : 0; });
      continue;
    }
    for (int rank = 0; rank < chunks.longer(); ++rank) {
      elements += carries(move, groups.index_of(group, rank) - shift, groups.size()) ? 1 : 0;
    }
  }
  return elements;
}

double startup_seconds(const CollectiveLibrarySpec& library, const Collective& collective) {
  const int64_t bytes = collective.elements * element_bytes(collective.dtype);
  return library.startup_s +
         library.ramp_s * static_cast<double>(bytes) / static_cast<double>(bytes + library.ramp_bytes);
}

}  // namespace

Communicator::Communicator(const Topology& topology, std::vector<std::vector<int>> groups)
    : Communicator(topology, Groups(topology, std::move(groups))) {}

Communicator::Communicator(const Topology& topology, Groups groups)
    : topology_(&topology), groups_(std::move(groups)), cost_models_(std::make_shared<CostModelCache>()) {}

Rounds Communicator::rounds(const Collective& collective, int card) const {
  const Member member = groups_.member_on(card);
  if (!moves_data(groups_, collective)) return {};
  const Chunks chunks(collective.elements, groups_.size());
  Rounds rounds;
  for (const PlannedStep& step : choose_steps(*topology_, groups_, collective, member)) {
    if (collective.kind == CollectiveKind::shift) {
      const auto whole = [&](const Move& move) {
        return Transfer{groups_.card_of({member.group, move.peer}), 0, collective.elements};
      };
      rounds.push_back({{whole(step.sends[0])}, {whole(step.receives[0])}});
      continue;
    }
    for (int repeat = 0; repeat < step.repeats; ++repeat) {
      const int shift = repeat * step.shift;
      const int rotation = repeat * step.rotation;
      rounds.push_back({transfers(groups_, member.group, chunks, step.sends, shift, rotation, false),
                        transfers(groups_, member.group, chunks, step.receives, shift, -rotation, step.reduce)});
    }
  }
  if (collective.kind == CollectiveKind::all_to_all) {
    for (Round& round : rounds) {
      for (Transfer& receive : round.receives) receive.offset += collective.elements;
    }
  }
  return rounds;
}

PerLinkClass<int64_t> Communicator::sent_bytes(const Collective& collective, int card) const {
  const Member member = groups_.member_on(card);
  if (!moves_data(groups_, collective)) return {};
  const Chunks chunks(collective.elements, chunk_count(groups_, collective.kind));
  PerLinkClass<int64_t> bytes{};
  for (const PlannedStep& step : choose_steps(*topology_, groups_, collective, member)) {
    for (const Move& move : step.sends) {
      const LinkClass link_class = topology_->link_class(card, groups_.card_of({member.group, move.peer}));
      bytes[static_cast<std::size_t>(link_class)] +=
          elements_moved(groups_, member.group, chunks, step, move) * element_bytes(collective.dtype);
    }
  }
  return bytes;
}

TransferCost Communicator::cost(const Collective& collective) const {
  if (!moves_data(groups_, collective)) return {};
  const CostModel& model = cost_models_->of(*topology_, groups_, collective);
  const auto bytes = static_cast<double>(chunk_bytes(groups_, collective));
  const CollectiveLibrarySpec& library = topology_->cluster().card.collectives;
  TransferCost cost{model.slowest(bytes).seconds};
  for (std::size_t kind = 0; kind < kLinkClasses; ++kind) cost.busy_s[kind] = model.busy_s_per_byte[kind] * bytes;
  if (library.overlapped_all_reduce && collective.kind == CollectiveKind::all_reduce) {
    cost.seconds = std::min(cost.seconds, model.slowest(0).seconds + std::ranges::max(cost.busy_s));
  }
  cost.seconds += startup_seconds(library, collective);
  return cost;
}

std::string Communicator::algorithm_name(const Collective& collective) const {
  if (groups_.size() == 1) return "none";
  const CostModel& model = cost_models_->of(*topology_, groups_, collective);
  const int shape = model.slowest(static_cast<double>(chunk_bytes(groups_, collective))).shape;
  return describe_choice(*topology_, groups_, collective, groups_.group_of_shape(shape));
}

std::string Communicator::limiting_link(const Collective& collective) const {
  if (!moves_data(groups_, collective)) return "none";
  const CostModel& model = cost_models_->of(*topology_, groups_, collective);
  const std::vector<double>& ports = model.port_s_per_byte;
  const auto busiest = std::ranges::max_element(ports);
  const double waiting_s =
      model.slowest(0).seconds + startup_seconds(topology_->cluster().card.collectives, collective);
  if (*busiest * static_cast<double>(chunk_bytes(groups_, collective)) < waiting_s) return "latency";
  return topology_->link(static_cast<int>(busiest - ports.begin())).name;
}

TransferCost host_copy_cost(const Topology& topology, int64_t bytes, bool to_host) {
  if (bytes == 0) return {};
  std::vector<Copy> copies(topology.cluster().cards_per_node);
  for (int card = 0; card < std::ssize(copies); ++card) {
    copies[card] = to_host ? Copy{card, kHost, bytes} : Copy{kHost, card, bytes};
  }
  const TrafficTimes times = time_traffic(topology, copies);
  return {std::ranges::max(times.arrival_s), times.busy_s};
}

}  // namespace shardlab
