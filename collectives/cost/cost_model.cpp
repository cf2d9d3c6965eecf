// The k-th rounds of all groups share the links. No link serves two pods, so each pod is simulated alone, with the
// transfers that leave and enter it, and one pod represents all that are equivalent to it.
#include "collectives/cost/cost_model.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "collectives/cost/choice.h"
#include "hardware/traffic.h"

namespace shardlab {
namespace {

/// A member's position in its steps.
struct StepCursor {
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

/// The cost of one round of all groups: the maximum over the pods simulated so far.
struct RoundCost {
  std::vector<CostModel::Phase> shapes;
  std::vector<double> port_s_per_byte;

  void add_arrival(int shape, CostModel::Arrival arrival) {
    std::vector<CostModel::Arrival>& arrivals = shapes[shape].arrivals;
    const auto known = std::ranges::find(arrivals, arrival.latency_s, &CostModel::Arrival::latency_s);
    if (known == arrivals.end()) return arrivals.push_back(arrival);
    known->s_per_byte = std::max(known->s_per_byte, arrival.s_per_byte);
  }
};

class Pod {
 public:
  Pod(const Topology& topology, const Groups& groups, const Collective& collective, int first_card)
      : topology_(&topology), groups_(&groups), first_card_(first_card) {
    for (int card = first_card; card < first_card + topology.pod_cards(); ++card) {
      if (!groups.has(card)) continue;
      const Member member = groups.member_on(card);
      running_.push_back({member, choose_steps(topology, groups, collective, member)});
    }
  }

  [[nodiscard]] bool finished() const { return running_.empty(); }

  /// How many of the next rounds have the same peers, and so the same cost.
  [[nodiscard]] int repeats() const {
    int rounds = std::numeric_limits<int>::max();
    for (const StepCursor& cursor : running_) rounds = std::min(rounds, cursor.step().repeats);
    return rounds;
  }

  void run_rounds(int rounds, RoundCost& round) {
    flows_.clear();
    senders_.clear();
    const double reduce_bytes_per_s = topology_->cluster().card.collectives.reduce_bytes_per_s;
    for (StepCursor& cursor : running_) {
      const PlannedStep& step = cursor.step();
      add_flows(cursor.member, step.sends, true);
      const int received = add_flows(cursor.member, step.receives, false);
      double& reduce_s = round.shapes[groups_->shape_of(cursor.member.group)].reduce_s_per_byte;
      if (step.reduce && reduce_bytes_per_s > 0) reduce_s = std::max(reduce_s, received / reduce_bytes_per_s);
      cursor.advance(rounds);
    }
    std::erase_if(running_, [](const StepCursor& cursor) { return cursor.finished(); });

    if (flows_ != solved_flows_) solved_ = time_flows(*topology_, solved_flows_ = flows_);
    for (std::size_t flow = 0; flow < flows_.size(); ++flow) {
      round.add_arrival(senders_[flow].shape, {senders_[flow].latency_s, solved_.finish_s[flow]});
    }
    for (std::size_t port = 0; port < solved_.port_busy_s.size(); ++port) {
      round.port_s_per_byte[port] = std::max(round.port_s_per_byte[port], solved_.port_busy_s[port]);
    }
  }

 private:
  struct Sender {
    int shape = 0;
    double latency_s = 0;
  };

  /// Returns the number of chunks moved.
  int add_flows(Member member, const std::vector<Move>& moves, bool sending) {
    const int card = groups_->card_of(member);
    const int shape = groups_->shape_of(member.group);
    const int supernode = topology_->supernode_of(card);
    int total = 0;
    // Peers in other pods that are all inside this supernode, or all outside it, are reached over the same links of
    // this pod, so their flows are merged.
    std::optional<std::pair<bool, int>> last_far;
    for (auto move = moves.begin(); move != moves.end();) {
      const int index = move->peer;
      int chunks = 0;
      for (; move != moves.end() && move->peer == index; ++move) chunks += move->count;
      total += chunks;
      const int peer = groups_->card_of({member.group, index});
      if (peer >= first_card_ && peer < first_card_ + topology_->pod_cards()) {
        if (!sending) continue;
        last_far.reset();
      } else if (const std::pair far{topology_->supernode_of(peer) == supernode, chunks};
                 std::exchange(last_far, far) == far && (!far.first || same_link(card, peer))) {
        ++flows_.back().copies;
        continue;
      }
      last_peer_ = peer;
      const Path path = sending ? topology_->path(card, peer) : topology_->path(peer, card);
      flows_.push_back({local_links(path.route), static_cast<double>(chunks)});
      senders_.push_back({shape, path.latency_s});
    }
    return total;
  }

  [[nodiscard]] bool same_link(int card, int peer) const {
    return topology_->cluster().card.card_links.size() == 1 ||
           topology_->node_of(peer) == topology_->node_of(last_peer_) ||
           topology_->card_link(card, peer) == topology_->card_link(card, last_peer_);
  }

  /// The pod's own links of a route, numbered from zero.
  [[nodiscard]] Route local_links(const Route& route) const {
    Route own;
    for (const int number : route) {
      const int link = number - first_card_ * topology_->ports();
      if (link >= 0 && link < topology_->pod_cards() * topology_->ports()) own.add(link);
    }
    return own;
  }

  const Topology* topology_;
  const Groups* groups_;
  int first_card_;
  int last_peer_ = 0;
  std::vector<StepCursor> running_;
  std::vector<Flow> flows_;
  std::vector<Sender> senders_;  ///< by flow
  std::vector<Flow> solved_flows_;
  FlowTimes solved_;
};

void add_rounds(const Topology& topology, int rounds, RoundCost& round, CostModel& model) {
  for (std::size_t shape = 0; shape < round.shapes.size(); ++shape) {
    CostModel::Phase& phase = round.shapes[shape];
    std::vector<CostModel::Phase>& all = model.phases[shape];
    if (all.empty() || all.back().arrivals != phase.arrivals ||
        all.back().reduce_s_per_byte != phase.reduce_s_per_byte) {
      all.push_back(phase);
    }
    all.back().rounds += rounds;
    phase.arrivals.clear();
    phase.reduce_s_per_byte = 0;
  }
  const PerLinkClass<double> busiest_s = busiest_by_class(topology, round.port_s_per_byte);
  for (int port = 0; port < topology.ports(); ++port) {
    model.port_s_per_byte[port] += rounds * std::exchange(round.port_s_per_byte[port], 0);
  }
  for (std::size_t kind = 0; kind < kLinkClasses; ++kind) model.busy_s_per_byte[kind] += rounds * busiest_s[kind];
}

CostModel build_cost_model(const Topology& topology, const Groups& groups, const Collective& collective) {
  std::vector<Pod> pods;
  if (pods_are_interchangeable(topology, groups, collective.kind)) {
    for (const int card : groups.representative_pods()) pods.emplace_back(topology, groups, collective, card);
  } else {
    for (int card = 0; card < topology.cluster().cards; card += topology.pod_cards()) {
      pods.emplace_back(topology, groups, collective, card);
    }
  }

  CostModel model;
  model.phases.resize(groups.shapes());
  model.port_s_per_byte.resize(topology.ports());
  RoundCost round{std::vector<CostModel::Phase>(groups.shapes()), model.port_s_per_byte};
  while (!pods.empty()) {
    int rounds = std::numeric_limits<int>::max();
    for (const Pod& pod : pods) rounds = std::min(rounds, pod.repeats());
    for (Pod& pod : pods) pod.run_rounds(rounds, round);
    add_rounds(topology, rounds, round, model);
    std::erase_if(pods, [](const Pod& pod) { return pod.finished(); });
  }
  return model;
}

}  // namespace

CostModel::Slowest CostModel::slowest(double chunk_bytes) const {
  Slowest found;
  for (int shape = 0; shape < std::ssize(phases); ++shape) {
    double seconds = 0;
    for (const Phase& phase : phases[shape]) {
      double last_s = 0;
      for (const Arrival& each : phase.arrivals)
        last_s = std::max(last_s, each.latency_s + each.s_per_byte * chunk_bytes);
      seconds += phase.rounds * (last_s + phase.reduce_s_per_byte * chunk_bytes);
    }
    if (seconds > found.seconds) found = {shape, seconds};
  }
  return found;
}

const CostModel& CostModelCache::of(const Topology& topology, const Groups& groups, const Collective& collective) {
  const std::pair key{collective.kind, large_enough_to_pipeline(topology, groups, collective)};
  const std::lock_guard lock(mutex_);
  const auto known = models_.find(key);
  if (known != models_.end()) return known->second;
  return models_[key] = build_cost_model(topology, groups, collective);
}

}  // namespace shardlab
