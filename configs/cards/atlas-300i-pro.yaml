# Atlas 300I Pro (Ascend 310P3): 24 GB, 70 TFLOPS, no bf16, an inference card with PCIe and nothing else
#
# The sources are listed in ascend-910b3.yaml. The chip is inferred from the product's core count and memory.
cards_per_node: 8                   # assumed
compute:
  bf16: false                       # [ini]
  saturates_fp16: true              # [npu]: INF_NAN_MODE_ENABLE.md
  clock: 1060 MHz                   # [ini]
  matrix_tflops: 69.5               # [ini]: 8 cores x 1060 MHz x 8192
  matrix_fp32_tflops: 2             # assumed: the cube takes no fp32 [ini], so the vector units do it
  vector_fp32_tflops: 2             # assumed: 15 vector units x 1060 MHz x 64 lanes x 2
  gemm_efficiency: 0.8              # assumed
  attention_efficiency: 0.7         # assumed
  launch: 2 us                      # assumed: as on A2
  host_launch: 15 us                # assumed: as on A2
  sustained_clock: 1                # assumed
  spread: 0.01                      # assumed: as on A2
cores:
  count: 8                          # [ini]
  vector_count: 15                  # [ini]
  l2: 16 MiB                        # [ini]
  l1: 1024 KiB                      # [ini]
  l0_input: 64 KiB                  # [ini]
  l0_output: 256 KiB                # [ini]
  vector_buffer: 256 KiB            # [ini]
  l2_rate: 117 GB/s                 # assumed: 110 B a cycle
  l1_rate: 271 GB/s                 # assumed: 256 B a cycle
  l2_sharing: 0.11                  # assumed: as on A2
  line: 512 B                       # assumed
  aligned: 32 B                     # assumed: as on A2
  copy_latency: 0.5 us              # assumed
  early_copy_out: false             # assumed
  handoff: 0.2 us                   # assumed: one core has both units
  softmax_ops: 8                    # assumed: scale, mask, max, subtract, exp, sum, convert, rescale
memory:
  usable: 21534 MiB                 # [report]: what npu-smi shows
  runtime: 1.2 GiB                  # assumed
  rate: 204.8 GB/s                  # [report]: LPDDR4X
  efficiency: 0.8                   # assumed
  padding: 32 B                     # [npu]
  expandable_alignment: 16 KiB      # [npu]
card_links: []                      # [source]
pcie:
  to_card: 13.6 GB/s                # [source] plans with it
  from_card: 13.6 GB/s              # [source]
  cards_per_uplink: 2               # assumed
  uplink_width: 1                   # assumed
  latency: 10 us                    # assumed
host:
  sockets: 2                        # assumed
  memory: 512 GiB                   # assumed
  update_rate: 100 GB/s             # assumed
  rank_update_rate: 20 GB/s         # assumed: a rank's share of the cores
  eager_op: 45 us                   # assumed: as on A2
  read: 700 us                      # assumed: as on A2
network:
  name: RoCE
  rate: 12.5 Gb/s                   # assumed: the host's one 100 Gb/s NIC
  cards_per_nic: 8                  # assumed
  efficiency: 0.8                   # assumed
  latency: 20 us                    # assumed
  nodes_per_leaf: 32                # assumed
  spread: 0.05                      # assumed
collectives:
  buffer: 400 MiB                   # [hccl]: twice HCCL_BUFFSIZE
  p2p_buffer: 40 MiB                # [npu]: twice P2P_HCCL_BUFFSIZE
  startup: 15.5 us                  # assumed: as on A2
  reduce_rate: 70 GB/s              # assumed: a third of the memory's rate, as on A2
  across_nodes: [ring]              # assumed
  all_to_all: pairwise              # assumed
