#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "hardware/algorithm.h"

namespace shardlab {

/// The AI Cores, or multiprocessors, and the memories between them and HBM. The defaults are like a 910B3's.
struct CoreSpec {
  int count = 20;                           ///< of cube cores
  int vector_count = 40;                    ///< of vector cores
  int64_t l2_bytes = 192 << 20;             ///< shared by all
  int64_t l1_bytes = 512 << 10;             ///< where a core stages operands
  int64_t l0_input_bytes = 64 << 10;        ///< each of L0A and L0B, which feed the cube
  int64_t l0_output_bytes = 128 << 10;      ///< L0C, the accumulators
  int64_t vector_buffer_bytes = 192 << 10;  ///< the Unified Buffer of one vector core
  double l2_bytes_per_s = 198e9;            ///< between L2 and one core
  double l1_bytes_per_s = 460e9;            ///< from a core's L1 to its L0
  double l2_sharing = 1;                    ///< the L2 hit rate of reads that a wave's cores share, once L2 overflows
  int64_t line_bytes = 512;                 ///< copies move whole lines
  int64_t aligned_bytes = 32;               ///< rows that are no multiple of this are copied in narrow pieces
  double copy_latency_s = 0.5e-6;           ///< until the first byte of a copy arrives
  double handoff_s = 1e-6;                  ///< to pass a block from the cube to the vector unit and back
  double softmax_ops = 8;                   ///< vector instructions for each attention score
  double tile_start_s = 0;     ///< to start a GEMM's next tile, where cores do not fetch ahead across tiles
  bool early_copy_out = true;  ///< finished blocks leave L0C while the cube works on, so one accumulator is enough
};

struct ComputeSpec {
  double matrix_16bit_flops = 0;    ///< peak
  double matrix_fp32_flops = 0;     ///< peak
  double vector_flops = 0;          ///< peak, in fp32
  double gemm_efficiency = 1;       ///< the share of the cube's rate that a GEMM's inner loop reaches
  double attention_efficiency = 1;  ///< the same for the products inside flash attention
  double hbm_bytes_per_s = 0;       ///< nominal
  double hbm_efficiency = 1;
  double launch_s = 0;         ///< what each kernel costs on the card, however small
  double sustained_clock = 1;  ///< the share of the nominal clock that the card holds in a long run
  CoreSpec cores{};
  double ai_cpu_bytes_per_s = 20e9;  ///< assumed; the memory rate of ops that fall back to the AI CPU
  double clock_hz = 0;               ///< nominal; only shown, and 0 where it is not known
  double attention_overlap = 0;      ///< the share of a block's softmax that runs beside its neighbours' products
  double spread = 0;                 ///< the standard deviation of the cards' speeds, over their mean
  double misaligned_share = 1;       ///< of the peak, the most that a product reaches if its rows are not aligned
  double matrix_fp8_flops = 0;       ///< peak; 0 where the card has no fp8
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
  double spread = 0;       ///< the standard deviation of the nodes' rates under load, over their mean
};

/// The processors and memory of a node.
struct HostSpec {
  int sockets = 1;
  int64_t memory_bytes = 0;
  double memory_bytes_per_s = 0;  ///< what an optimizer reads and writes on all the cores together
  double rank_bytes_per_s = 0;    ///< the most of that which one rank reaches; 0 for no limit
  double eager_op_s = 0;          ///< Python, the dispatcher, autograd and the launch, for one op of eager PyTorch
  double read_s = 0;              ///< to fetch a small result from the card, once the card has caught up
};

/// What the vendor's collective library adds to the time on the links, and when it changes algorithm.
struct CollectiveLibrarySpec {
  double startup_s = 0;
  double ramp_s = 0;              ///< extra time that a large collective takes to reach the links' full rate
  int64_t ramp_bytes = 0;         ///< the size at which half of that time applies
  double reduce_bytes_per_s = 0;  ///< zero where adding hides behind the transfer
  int64_t pipeline_bytes = 0;     ///< a rank's chunk from which work inside and across nodes overlaps
  int64_t pipeline_all_reduce_bytes = 0;
  /// Between nodes, the first of these with the fewest rounds is used.
  std::vector<Algorithm> across_nodes = std::vector(1, Algorithm::nhr);
  /// An all-reduce flows in small slices, so its rounds on different kinds of link run at the same time.
  bool overlapped_all_reduce = false;
  bool pairwise_all_to_all = false;  ///< between nodes; otherwise a card sends to all the others at once
  bool has_fused_coc = true;         ///< MindSpeed's kernel that overlaps a product with its collective
};

/// A card and the node that it comes in, as a card file describes them.
struct CardSpec {
  std::string name;
  bool has_mx = false;  ///< its fp8 GEMMs take a power-of-two scale for each 32 values
  bool has_bf16 = true;
  bool saturates_fp16 = false;  ///< overflow saturates and NaN becomes zero; only a status flag shows it
  int cards_per_node = 8;
  int most_cards_per_node = 8;             ///< of its largest server, where PCIe joins what the card links do not
  int64_t usable_hbm_bytes = 0;            ///< what the runtime leaves to the framework and the communicators
  int64_t runtime_bytes = 0;               ///< what it keeps for itself, which npu-smi counts as used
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

  /// Operands of one byte are fp8.
  [[nodiscard]] double matrix_peak_flops(DType dtype) const {
    if (element_bytes(dtype) == 1) return compute.matrix_fp8_flops;
    return element_bytes(dtype) == 2 ? compute.matrix_16bit_flops : compute.matrix_fp32_flops;
  }
};

}  // namespace shardlab
