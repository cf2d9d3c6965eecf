#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>

#include "app/report/text/sections.h"
#include "core/units.h"
#include "hardware/topology.h"
#include "io/document.h"

namespace shardlab::report {
namespace {

constexpr int kMostCardsShown = 64;

std::string meaning_of(const Topology& topology, int to) {
  if (const CardLinkSpec* link = topology.card_link(0, to)) {
    return link->name + (link->wiring == Wiring::mesh ? ", a link of its own" : ", through a switch");
  }
  const std::map<std::string, std::string> meanings = {
      {"PIX", "PCIe, under one switch"},
      {"PHB", "PCIe, through a processor"},
      {"SYS", "PCIe, through two processors"},
      {"NET", topology.cluster().card.network.name + ", between nodes"}};
  return meanings.at(topology.connection(0, to));
}

/// Card 0 has every kind of connection that any card has.
std::vector<Connection> legend_of(const Topology& topology) {
  std::vector<Connection> legend;
  for (int to = 1; to < topology.cluster().cards; ++to) {
    const std::string label = topology.connection(0, to);
    if (std::ranges::find(legend, label, &Connection::label) != legend.end()) continue;
    const Path path = topology.path(0, to);
    double bytes_per_s = std::numeric_limits<double>::infinity();
    for (const int link : path.route) bytes_per_s = std::min(bytes_per_s, topology.link(link).bytes_per_s);
    legend.push_back({label, meaning_of(topology, to), bytes_per_s, path.latency_s});
  }
  return legend;
}

}  // namespace

LinkMatrix link_matrix(const Cluster& cluster) {
  const Topology topology(cluster);
  const int shown = std::min({cluster.cards, 2 * cluster.cards_per_node, kMostCardsShown});
  LinkMatrix matrix{.legend = legend_of(topology)};
  for (int from = 0; from < shown; ++from) {
    std::vector<std::string>& labels = matrix.labels.emplace_back();
    for (int to = 0; to < shown; ++to) labels.push_back(topology.connection(from, to));
  }
  return matrix;
}

std::string link_matrix_text(const Cluster& cluster) {
  return link_matrix_text(cluster_text(cluster), cluster.cards, link_matrix(cluster));
}

std::string link_matrix_text(std::string heading, int cards, const LinkMatrix& matrix) {
  std::vector<Row> rows = {{""}};
  for (std::size_t card = 0; card < matrix.labels.size(); ++card) {
    rows.front().push_back(fmt::format("card{}", card));
    rows.push_back(chained({fmt::format("card{}", card)}, mapped(matrix.labels[card], printable)));
  }
  std::vector<Row> legend = {{"X", "the card itself"}};
  for (const Connection& connection : matrix.legend) {
    legend.push_back({printable(connection.label), printable(connection.meaning),
                      fmt::format("{:.1f} GB/s", connection.bytes_per_s / 1e9), format_seconds(connection.latency_s)});
  }
  if (std::ssize(matrix.labels) < cards) {
    heading += labelled("note", {fmt::format("only the first {} cards are shown", matrix.labels.size())});
  }
  return heading + "\n" + table(rows, std::string(rows.size(), 'l')) +
         "\nEmulated rate and latency of one copy, one way, on idle links:\n" + table(legend, "llrr");
}

}  // namespace shardlab::report
