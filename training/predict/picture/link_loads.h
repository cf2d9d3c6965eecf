// What each link of one node carries in a step, from the rounds that the executor would carry out.
#pragma once

#include "training/predict/links.h"

namespace shardlab {

enum class LinkRole : std::uint8_t { mesh, to_switch, pcie, pcie_uplink, network, leaf_uplink };

struct LinkLoad {
  LinkRole role = LinkRole::mesh;
  std::string name;
  int card = 0;            ///< the first of those that share it
  int last_card = 0;       ///< the last of them, or the other end of a mesh link
  double bytes_per_s = 0;  ///< this and the next are of the busier direction
  std::int64_t bytes = 0;

  [[nodiscard]] double busy_s() const { return static_cast<double>(bytes) / bytes_per_s; }
};

struct NodeLoads {
  int first_card = 0;
  int cards = 0;
  std::vector<LinkLoad> links;  ///< the idle ones too
};

/// Links that leave the node count what it sends.
NodeLoads load_node(const Program& program, const Links& links, int node);

}  // namespace shardlab
