#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "hardware/algorithm.h"

namespace shardlab {

struct ComputeSpec {
  double matrix_16bit_flops = 0;  ///< peak
  double matrix_fp32_flops = 0;   ///< peak
  double vector_flops = 0;        ///< peak, in fp32
  double gemm_efficiency = 1;     ///< the share of the matrix peak that a large GEMM reaches
  double attention_efficiency = 1;
  double hbm_bytes_per_s = 0;  ///< nominal
  double hbm_efficiency = 1;
  double launch_s = 0;  ///< what each kernel costs on the card, however small
};

enum class Wiring : std::uint8_t {
  mesh,     ///< a link of its own between every two cards
  switched  ///< one link from each card to a switch that never blocks
};

/// One kind of direct link between cards. Every rate here is what transfers reach, in each direction.
struct CardLinkSpec {
  std::string name;
  Wiring wiring = Wiring::mesh;
  int cards = 0;  ///< it joins each run of this many cards in a node; zero for all of them
  int nodes = 1;  ///< or each run of this many whole nodes
  double bytes_per_s = 0;
  double latency_s = 0;
  std::string label{};  ///< in the topology matrix, where that is not the name
};

/// Each card has a link to a PCIe switch, whose uplink to the host it shares with its neighbours.
struct PcieSpec {
  double to_card_bytes_per_s = 0;
  double from_card_bytes_per_s = 0;
  int cards_per_uplink = 1;
  double uplink_width = 1;  ///< as a multiple of one card's link
  double latency_s = 0;
};

struct NetworkSpec {
  std::string name;
  double efficiency = 1;  ///< the share of the nominal rate that transfers reach
  double latency_s = 0;
  int cards_per_nic = 1;   ///< neighbours that pool their rates in one port
  int nodes_per_leaf = 4;  ///< under one leaf switch, whose uplink matters once it is oversubscribed
};

/// The processors and memory of a node.
struct HostSpec {
  int sockets = 1;
  int64_t memory_bytes = 0;
  double memory_bytes_per_s = 0;  ///< what an optimizer reads and writes on all the cores together
};

/// What the vendor's collective library adds to the time on the links, and when it changes algorithm.
struct CollectiveLibrarySpec {
  double startup_s = 0;
  double ramp_s = 0;              ///< a large collective loses this much more before the links are full
  int64_t ramp_bytes = 0;         ///< the size at which it loses half of that
  double reduce_bytes_per_s = 0;  ///< zero where adding hides behind the transfer
  int64_t pipeline_bytes = 0;     ///< a rank's chunk from which work inside and across nodes overlaps
  int64_t pipeline_all_reduce_bytes = 0;
  /// Between nodes, the first of these with the fewest rounds is used.
  std::vector<Algorithm> across_nodes = std::vector(1, Algorithm::nhr);
  /// An all-reduce flows in small slices, so its rounds on different kinds of link run at the same time.
  bool overlapped_all_reduce = false;
  bool pairwise_all_to_all = false;  ///< between nodes; otherwise a card sends to all the others at once
};

/// A card and the node that it comes in, as a card file describes them.
struct CardSpec {
  std::string name;
  bool has_bf16 = true;
  int cards_per_node = 8;
  int64_t usable_hbm_bytes = 0;            ///< what the runtime leaves to the framework and the communicators
  int64_t allocation_padding_bytes = 0;    ///< added to each request before it is rounded
  int64_t expandable_alignment_bytes = 0;  ///< of large blocks in expandable segments
  int64_t communicator_bytes = 0;          ///< held outside the allocator by each group that a card is in
  int64_t p2p_communicator_bytes = 0;      ///< likewise for each pipeline neighbour
  double host_launch_s = 0;                ///< host time to launch one op
  double network_bytes_per_s = 0;          ///< nominal, for one card

  ComputeSpec compute;
  std::vector<CardLinkSpec> card_links;  ///< nearest first; two cards use the first that joins them
  PcieSpec pcie;
  NetworkSpec network;
  HostSpec host;
  CollectiveLibrarySpec collectives;

  [[nodiscard]] double matrix_peak_flops(DType dtype) const {
    return element_bytes(dtype) == 2 ? compute.matrix_16bit_flops : compute.matrix_fp32_flops;
  }
};

}  // namespace shardlab
