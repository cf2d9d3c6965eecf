# Ascend 910A: 32 GiB, 262 TFLOPS, no bf16, in a node of two HCCS groups of four
#
# The sources are listed in ascend-910b3.yaml, and
# [formers] the pool limit in MindFormers' configs
# [press]   www.hxnews.com/news/itkj/kjqy/201909/18/1806187_3.shtml, a press report
cards_per_node: 8                   # [aff]
compute:
  bf16: false                       # [ini]
  saturates_fp16: true              # [npu]: INF_NAN_MODE_ENABLE.md
  clock: 1000 MHz                   # [ini]
  matrix_tflops: 262.1              # [ini]: 32 cores x 1000 MHz x 8192
  matrix_fp32_tflops: 4.1           # assumed: the cube takes no fp32 [ini], so the vector units do it
  vector_fp32_tflops: 4.1           # assumed: 32 cores x 1000 MHz x 64 lanes x 2
  gemm_efficiency: 0.8              # assumed
  attention_efficiency: 0.7         # assumed
  launch: 2 us                      # assumed: as on A2
  host_launch: 15 us                # assumed: as on A2
  sustained_clock: 1                # assumed
  spread: 0.01                      # assumed: as on A2
cores:
  count: 32                         # [ini]
  vector_count: 32                  # [ini]
  l2: 32 MiB                        # [ini]
  l1: 1024 KiB                      # [ini]
  l0_input: 64 KiB                  # [ini]
  l0_output: 256 KiB                # [ini]
  vector_buffer: 256 KiB            # [ini]
  l2_rate: 110 GB/s                 # assumed: 110 B a cycle
  l1_rate: 256 GB/s                 # assumed: 256 B a cycle
  l2_sharing: 0.11                  # assumed: as on A2
  line: 512 B                       # assumed
  aligned: 32 B                     # assumed: as on A2
  copy_latency: 0.5 us              # assumed
  early_copy_out: false             # assumed
  handoff: 0.2 us                   # assumed: one core has both units
  softmax_ops: 8                    # assumed: scale, mask, max, subtract, exp, sum, convert, rescale
memory:
  usable: 31 GiB                    # [formers]
  runtime: 1 GiB                    # assumed: the rest of its 32 GiB
  rate: 1200 GB/s                   # assumed
  efficiency: 0.8                   # assumed
  padding: 32 B                     # [npu]
  expandable_alignment: 16 KiB      # [npu]
card_links:
  - name: HCCS
    wiring: mesh                    # [source]
    cards: 4                        # [aff]: no HCCS joins the two groups
    rate: 10 GB/s                   # [source] plans with it
    latency: 0.5 us                 # assumed: as on A2
pcie:
  to_card: 24.8 GB/s                # assumed: PCIe 4.0 [press], as measured on A2
  from_card: 27.6 GB/s              # assumed
  cards_per_uplink: 2               # assumed
  uplink_width: 1                   # assumed
  latency: 10 us                    # assumed
host:
  sockets: 4                        # assumed
  memory: 768 GiB                   # assumed
  update_rate: 200 GB/s             # assumed
  rank_update_rate: 20 GB/s         # assumed: a rank's share of the cores
  eager_op: 45 us                   # assumed: as on A2
  read: 700 us                      # assumed: as on A2
network:
  name: RoCE
  rate: 100 Gb/s                    # [press]
  efficiency: 0.8                   # [source] plans with 10 GB/s
  latency: 7 us                     # [source]
  nodes_per_leaf: 4                 # assumed
  spread: 0.05                      # assumed
collectives:
  buffer: 400 MiB                   # [hccl]: twice HCCL_BUFFSIZE
  p2p_buffer: 40 MiB                # [npu]: twice P2P_HCCL_BUFFSIZE
  startup: 15.5 us                  # assumed: as on A2
  reduce_rate: 400 GB/s             # assumed: a third of the memory's rate, as on A2
  across_nodes: [halving-doubling, ring]   # [hccl]
  all_to_all: pairwise              # [hccl]
