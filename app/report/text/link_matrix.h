// What `smi --topo` prints: how each card reaches each other.
#pragma once

#include <string>
#include <vector>

#include "hardware/cluster.h"

namespace shardlab::report {

/// Its figures are for one copy, one way, on idle links.
struct Connection {
  std::string label;
  std::string meaning;
  double bytes_per_s = 0;
  double latency_s = 0;
};

struct LinkMatrix {
  std::vector<std::vector<std::string>> labels;  ///< by sender and receiver, of the first two nodes at most
  std::vector<Connection> legend;                ///< of the whole cluster
};

LinkMatrix link_matrix(const Cluster& cluster);
std::string link_matrix_text(const Cluster& cluster);
std::string link_matrix_text(std::string heading, int cards, const LinkMatrix& matrix);

}  // namespace shardlab::report
