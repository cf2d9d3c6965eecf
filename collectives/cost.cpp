// Prices a collective's transfers on the link graph. The k-th rounds of all groups share the links. A group's round
// lasts until its last transfer has arrived and been added, and rounds that repeat are priced once.
#include <algorithm>
#include <limits>

#include "collectives/choice.h"
#include "collectives/communicator.h"
#include "core/units.h"
#include "hardware/traffic.h"

namespace shardlab {
namespace {

/// A member's way through its steps.
struct Progress {
  Member member;
  std::vector<PlannedStep> steps;
  std::size_t next = 0;

  [[nodiscard]] bool finished() const { return next == steps.size(); }
  [[nodiscard]] const PlannedStep& step() const { return steps[next]; }

  void advance(int rounds) {
    steps[next].repeats -= rounds;
    if (steps[next].repeats == 0) ++next;
  }
};

struct RoundTimes {
  std::vector<double> group_s;
  PerLinkClass<double> busy_s{};
};

double reduce_seconds(const CollectiveLibrarySpec& library, const PlannedStep& step, int64_t chunk_bytes) {
  if (!step.reduce || library.reduce_bytes_per_s == 0) return 0;
  int64_t bytes = 0;
  for (const Move& move : step.receives) bytes += move.count * chunk_bytes;
  return static_cast<double>(bytes) / library.reduce_bytes_per_s;
}

double startup_seconds(const CollectiveLibrarySpec& library, int64_t bytes) {
  return library.startup_s +
         library.ramp_s * static_cast<double>(bytes) / static_cast<double>(bytes + library.ramp_bytes);
}

RoundTimes time_round(const Topology& topology, const Groups& groups, const std::vector<Progress>& running,
                      int64_t chunk_bytes) {
  std::vector<Copy> copies;
  for (const Progress& progress : running) {
    for (const Move& move : progress.step().sends) {
      copies.push_back({groups.card_of(progress.member), groups.card_of({progress.member.group, move.peer}),
                        move.count * chunk_bytes});
    }
  }
  const TrafficTimes traffic = time_traffic(
      topology, copies, groups.cells_alike() ? TrafficScope::every_cell_alike : TrafficScope::whole_cluster);

  RoundTimes times{std::vector<double>(groups.count()), traffic.busy_s};
  std::size_t copy = 0;
  for (const Progress& progress : running) {
    // Every member of a group adds the same amount.
    const double reduce_s = reduce_seconds(topology.cluster().card.collectives, progress.step(), chunk_bytes);
    double& group_s = times.group_s[progress.member.group];
    for (const std::size_t end = copy + progress.step().sends.size(); copy < end; ++copy) {
      group_s = std::max(group_s, traffic.arrival_s[copy] + reduce_s);
    }
  }
  return times;
}

}  // namespace

TransferCost Communicator::cost(const Collective& collective) const {
  if (groups_.size() == 1 || collective.elements == 0) return {};
  const int64_t chunk_bytes = ceil_div(collective.elements, groups_.size()) * element_bytes(collective.dtype);
  std::vector<Progress> running;
  for (const Member member : groups_.representatives()) {
    running.push_back({member, choose_steps(*topology_, groups_, collective, member)});
  }

  TransferCost cost;
  std::vector<double> elapsed_s(groups_.count());
  while (!running.empty()) {
    int rounds = std::numeric_limits<int>::max();
    for (const Progress& progress : running) rounds = std::min(rounds, progress.step().repeats);
    const RoundTimes times = time_round(*topology_, groups_, running, chunk_bytes);
    for (std::size_t kind = 0; kind < kLinkClasses; ++kind) cost.busy_s[kind] += rounds * times.busy_s[kind];
    for (std::size_t group = 0; group < elapsed_s.size(); ++group) elapsed_s[group] += rounds * times.group_s[group];
    for (Progress& progress : running) progress.advance(rounds);
    std::erase_if(running, [](const Progress& progress) { return progress.finished(); });
  }
  cost.seconds =
      *std::max_element(elapsed_s.begin(), elapsed_s.end()) +
      startup_seconds(topology_->cluster().card.collectives, collective.elements * element_bytes(collective.dtype));
  return cost;
}

TransferCost host_copy_cost(const Topology& topology, int64_t bytes, bool to_host) {
  if (bytes == 0) return {};
  std::vector<Copy> copies(topology.cluster().cards_per_node);
  for (int card = 0; card < std::ssize(copies); ++card) {
    copies[card] = to_host ? Copy{card, kHost, bytes} : Copy{kHost, card, bytes};
  }
  const TrafficTimes times = time_traffic(topology, copies, TrafficScope::whole_cluster);
  return {*std::max_element(times.arrival_s.begin(), times.arrival_s.end()), times.busy_s};
}

}  // namespace shardlab
