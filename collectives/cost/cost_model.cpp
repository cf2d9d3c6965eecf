// The k-th rounds of all groups share the links. No link serves two pods, so each pod's links are shared out on their
// own among the transfers that leave and enter it, and one pod stands for all of its sort.
#include "collectives/cost/cost_model.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "collectives/cost/choice.h"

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

/// One round of all groups, as far as the pods seen so far show it.
struct RoundTariff {
  std::vector<Tariff::Stretch> shapes;
  std::vector<double> port_s_per_byte;

  void note_arrival(int shape, Tariff::Arrival arrival) {
    std::vector<Tariff::Arrival>& arrivals = shapes[shape].arrivals;
    const auto known = std::ranges::find(arrivals, arrival.latency_s, &Tariff::Arrival::latency_s);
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

  /// For how many rounds nothing changes but the chunks.
  [[nodiscard]] int repeats() const {
    int rounds = std::numeric_limits<int>::max();
    for (const Progress& progress : running_) rounds = std::min(rounds, progress.step().repeats);
    return rounds;
  }

  void play(int rounds, RoundTariff& round) {
    flows_.clear();
    senders_.clear();
    const double reduce_bytes_per_s = topology_->cluster().card.collectives.reduce_bytes_per_s;
    for (Progress& progress : running_) {
      const PlannedStep& step = progress.step();
      add_flows(progress.member, step.sends, true);
      const int received = add_flows(progress.member, step.receives, false);
      double& reduce_s = round.shapes[groups_->shape_of(progress.member.group)].reduce_s_per_byte;
      if (step.reduce && reduce_bytes_per_s > 0) reduce_s = std::max(reduce_s, received / reduce_bytes_per_s);
      progress.advance(rounds);
    }
    std::erase_if(running_, [](const Progress& progress) { return progress.finished(); });

    if (flows_ != solved_flows_) solve();
    for (std::size_t flow = 0; flow < flows_.size(); ++flow) {
      round.note_arrival(senders_[flow].shape, {senders_[flow].latency_s, finish_s_[flow]});
    }
    for (std::size_t port = 0; port < port_s_.size(); ++port) {
      round.port_s_per_byte[port] = std::max(round.port_s_per_byte[port], port_s_[port]);
    }
  }

 private:
  struct Sender {
    int shape = 0;
    double latency_s = 0;
  };

  /// Gives the number of chunks moved.
  int add_flows(Member member, const std::vector<Move>& moves, bool sending) {
    const int card = groups_->card_of(member);
    const int shape = groups_->shape_of(member.group);
    const int supernode = topology_->supernode_of(card);
    int total = 0;
    // Peers in other pods, on the same side of the supernode's edge, are all reached by the same links of this pod.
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
      flows_.push_back({inside(path.route), static_cast<double>(chunks)});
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
  [[nodiscard]] Route inside(const Route& route) const {
    Route own;
    for (const int number : route) {
      const int link = number - first_card_ * topology_->ports();
      if (link >= 0 && link < topology_->pod_cards() * topology_->ports()) own.add(link);
    }
    return own;
  }

  void solve() {
    solved_flows_ = flows_;
    port_s_.assign(topology_->ports(), 0);
    std::vector<int> index_of(static_cast<std::size_t>(topology_->pod_cards()) * topology_->ports(), -1);
    std::vector<double> link_bytes_per_s;
    std::vector<double> link_s;
    link_bytes_per_s.reserve(2 * flows_.size());
    link_s.reserve(2 * flows_.size());
    std::vector<Flow> flows = flows_;
    for (Flow& flow : flows) {
      for (const int link : std::exchange(flow.route, {})) {
        int& index = index_of[link];
        if (index < 0) {
          index = static_cast<int>(link_s.size());
          link_bytes_per_s.push_back(topology_->link(link).bytes_per_s);
          link_s.push_back(0);
        }
        flow.route.add(index);
        link_s[index] += flow.bytes * flow.copies / link_bytes_per_s[index];
        double& port_s = port_s_[link % topology_->ports()];
        port_s = std::max(port_s, link_s[index]);
      }
    }
    finish_s_ = finish_seconds(link_bytes_per_s, std::move(flows));
  }

  const Topology* topology_;
  const Groups* groups_;
  int first_card_;
  int last_peer_ = 0;
  std::vector<Progress> running_;
  std::vector<Flow> flows_;
  std::vector<Sender> senders_;  ///< by flow
  std::vector<Flow> solved_flows_;
  std::vector<double> finish_s_;  ///< by solved flow
  std::vector<double> port_s_;
};

void add_rounds(const Topology& topology, int rounds, RoundTariff& round, Tariff& tariff) {
  for (std::size_t shape = 0; shape < round.shapes.size(); ++shape) {
    Tariff::Stretch& stretch = round.shapes[shape];
    std::vector<Tariff::Stretch>& all = tariff.stretches[shape];
    if (all.empty() || all.back().arrivals != stretch.arrivals ||
        all.back().reduce_s_per_byte != stretch.reduce_s_per_byte) {
      all.push_back(stretch);
    }
    all.back().rounds += rounds;
    stretch.arrivals.clear();
    stretch.reduce_s_per_byte = 0;
  }
  PerLinkClass<double> busiest_s{};
  for (int port = 0; port < topology.ports(); ++port) {
    const double port_s = std::exchange(round.port_s_per_byte[port], 0);
    tariff.port_s_per_byte[port] += rounds * port_s;
    double& class_s = busiest_s[static_cast<std::size_t>(topology.link(port).link_class)];
    class_s = std::max(class_s, port_s);
  }
  for (std::size_t kind = 0; kind < kLinkClasses; ++kind) tariff.busy_s_per_byte[kind] += rounds * busiest_s[kind];
}

Tariff make_tariff(const Topology& topology, const Groups& groups, const Collective& collective) {
  std::vector<Pod> pods;
  if (pods_of_a_sort_work_alike(topology, groups, collective.kind)) {
    for (const int card : groups.representative_pods()) pods.emplace_back(topology, groups, collective, card);
  } else {
    for (int card = 0; card < topology.cluster().cards; card += topology.pod_cards()) {
      pods.emplace_back(topology, groups, collective, card);
    }
  }

  Tariff tariff;
  tariff.stretches.resize(groups.shapes());
  tariff.port_s_per_byte.resize(topology.ports());
  RoundTariff round{std::vector<Tariff::Stretch>(groups.shapes()), tariff.port_s_per_byte};
  while (!pods.empty()) {
    int rounds = std::numeric_limits<int>::max();
    for (const Pod& pod : pods) rounds = std::min(rounds, pod.repeats());
    for (Pod& pod : pods) pod.play(rounds, round);
    add_rounds(topology, rounds, round, tariff);
    std::erase_if(pods, [](const Pod& pod) { return pod.finished(); });
  }
  return tariff;
}

}  // namespace

Tariff::Slowest Tariff::slowest(double chunk_bytes) const {
  Slowest found;
  for (int shape = 0; shape < std::ssize(stretches); ++shape) {
    double seconds = 0;
    for (const Stretch& stretch : stretches[shape]) {
      double last_s = 0;
      for (const Arrival& each : stretch.arrivals)
        last_s = std::max(last_s, each.latency_s + each.s_per_byte * chunk_bytes);
      seconds += stretch.rounds * (last_s + stretch.reduce_s_per_byte * chunk_bytes);
    }
    if (seconds > found.seconds) found = {shape, seconds};
  }
  return found;
}

const Tariff& Tariffs::of(const Topology& topology, const Groups& groups, const Collective& collective) {
  const std::pair key{collective.kind, large_enough_to_pipeline(topology, groups, collective)};
  const std::lock_guard lock(mutex_);
  const auto known = made_.find(key);
  if (known != made_.end()) return known->second;
  return made_[key] = make_tariff(topology, groups, collective);
}

}  // namespace shardlab
