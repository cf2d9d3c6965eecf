// The keys of the cards and their links.
#include "core/units.h"
#include "scenario/files/card_file.h"
#include "scenario/keys/sections.h"

namespace shardlab::fields {
namespace {

bool spans_nodes(const Scenario& s) { return s.cluster.cards > s.cluster.cards_per_node; }

Field network_per_node() {
  const auto set = [](Scenario& scenario, const Setting& setting) {
    if (setting.bytes_per_s() < 1e6 / 8) setting.reject("expected a rate of 1 Mb/s or more");
    scenario.cluster.card.network_bytes_per_s = setting.bytes_per_s() / scenario.cluster.cards_per_node;
  };
  const auto shown = [](const Scenario& scenario) {
    const Cluster& cluster = scenario.cluster;
    if (cluster.cards <= cluster.cards_per_node) return std::string();
    return fmt::format("{:g} Gb/s", cluster.card.network_bytes_per_s * cluster.cards_per_node * 8 / 1e9);
  };
  return {"a rate, such as 1600 Gb/s", set, shown};
}

Field hccl_buffer(std::optional<int> Cluster::*size_mib, int64_t CardSpec::*held_bytes, int least_mib) {
  Field field = integer(size_mib, least_mib, 1 << 16);
  field.set = [=, set_size = field.set](Scenario& scenario, const Setting& setting) {
    set_size(scenario, setting);
    scenario.cluster.card.*held_bytes = 2 * kMiB * (scenario.cluster.*size_mib).value_or(0);
  };
  return field;
}

Field algorithm() {
  Names names = {"auto"};
  for (const Algorithm algorithm : kAlgorithms) names.emplace_back(name_of(algorithm));
  const auto set = [=](Scenario& scenario, const Setting& setting) {
    const std::size_t index = setting.choice(names);
    scenario.cluster.algorithm = index == 0 ? std::nullopt : std::optional(kAlgorithms.at(index - 1));
  };
  return {boost::join(names, ", "), set, [](const Scenario& scenario) {
            return std::string(scenario.cluster.algorithm ? name_of(*scenario.cluster.algorithm) : "auto");
          }};
}

}  // namespace

std::vector<Key> cluster_keys() {
  const Field card{
      "a preset or a file",
      [](Scenario& s, const Setting& setting) { s.cluster.card = load_card(setting, s.plan.software_year); },
      [](const Scenario& s) { return s.cluster.card.name; }};
  return {
      row("cluster.card", card, "The card, which brings its node's links",
          {kDefaultCard, [](Scenario& s) { s.cluster.card = load_card(kDefaultCard, s.plan.software_year); }}),
      row("cluster.cards", integer(&Cluster::cards, 1, kMaxCards), "Cards in the job"),
      matters_if(spans_nodes,
                 row("cluster.cards_per_node", integer(&Cluster::cards_per_node, 1, 4096), "Cards used in each node",
                     derived(&Cluster::cards_per_node, "the card's",
                             [](const Scenario& s) { return s.cluster.card.cards_per_node; }))),
      row("cluster.hbm", memory_size("32 GiB", [](auto& spec) -> auto& { return spec.usable_hbm_bytes; }),
          "Memory that the framework can use on a card", {"the card's"}),
      row("cluster.network_per_node", network_per_node(), "Network rate, shared evenly by a node's cards in use",
          {"the card's"}),
      row("cluster.allocator",
          choice(&Cluster::allocator, {{"caching", AllocatorKind::caching}, {"expandable", AllocatorKind::expandable}}),
          "The HBM allocator"),
      matters_if(never,
                 row("cluster.max_split_mib", integer(&Cluster::max_split_mib, 21, 1 << 24),
                     "The allocator's max_split_size_mb: it keeps blocks of this size or more whole", {"no limit"})),
      matters_if(never, row("cluster.hccl_buffer_mib",
                            hccl_buffer(&Cluster::hccl_buffer_mib, &CardSpec::communicator_bytes, 1),
                            "HCCL_BUFFSIZE; each group that a card is in holds twice this", {"the card's"})),
      matters_if(never, row("cluster.p2p_hccl_buffer_mib",
                            hccl_buffer(&Cluster::p2p_hccl_buffer_mib, &CardSpec::p2p_communicator_bytes, 0),
                            "P2P_HCCL_BUFFSIZE; likewise for each pipeline neighbour", {"the card's"})),
      matters_if(never, row("cluster.algorithm", algorithm(),
                            "Forced on the collectives that it can carry out; the rest choose their own")),
      matters_if(spans_nodes, row("cluster.oversubscription", number(&Cluster::oversubscription, 1, 1000),
                                  "What the cards under a leaf switch can send, over what the switch can pass up")),
      matters_if(never, row("cluster.card_links", flag(&Cluster::card_links),
                            "false takes away HCCS, UB or NVLink, which leaves PCIe")),
  };
}

}  // namespace shardlab::fields
