# Ascend 910C: one die of 64 GiB and 354 TFLOPS, in an Atlas A3 node of sixteen dies and a supernode of 768
#
# A package is two dies, and each die is a card and a rank [aff]. The sources are listed in ascend-910b3.yaml, and
# [comm] Horacehxw/msModeling@39df672b: comm_alignment_report_20260312.md
# [pto]  hicann/pto-isa@dd3cb0fb: kernels/manual/a2a3/gemm_performance/README.md
# [cm]   www.besthub.dev, "Inside Huawei's CloudMatrix384", a press report
cards_per_node: 16                  # [aff]
compute:
  bf16: true                        # [ini]
  clock: 1800 MHz                   # [ini]
  matrix_tflops: 353.9              # [ini]: 24 cube cores x 1800 MHz x 8192
  matrix_fp32_tflops: 88.5          # [sim]: a quarter of that
  vector_fp32_tflops: 11            # [sim]
  gemm_efficiency: 0.812            # calibrated; starting value: fitted to [rates]
  attention_efficiency: 0.86        # assumed: as on A2
  launch: 2 us                      # [sim]
  host_launch: 15 us                # assumed: as on A2
  sustained_clock: 1                # assumed
  spread: 0.01                      # assumed: as on A2
  misaligned_share: 1               # calibrated; starting value: assumed
cores:
  count: 24                         # [ini]
  vector_count: 48                  # [ini]
  l2: 192 MiB                       # [ini]
  l1: 512 KiB                       # [ini]
  l0_input: 64 KiB                  # [ini]
  l0_output: 128 KiB                # [ini]
  vector_buffer: 192 KiB            # [ini]
  l2_rate: 198 GB/s                 # assumed: 110 B a cycle
  l1_rate: 461 GB/s                 # assumed: 256 B a cycle
  l2_sharing: 0.11                  # assumed: as on A2
  line: 512 B                       # assumed
  aligned: 32 B                     # assumed: as on A2
  copy_latency: 0.5 us              # assumed
  early_copy_out: true              # assumed: as on A2
  handoff: 1 us                     # assumed: cube and vector cores are apart
  softmax_ops: 8                    # assumed: scale, mask, max, subtract, exp, sum, convert, rescale
memory:
  usable: 60.96 GiB                 # assumed: as on A2
  runtime: 3.04 GiB                 # assumed: as on A2
  rate: 1600 GB/s                   # [sim]
  efficiency: 0.8                   # assumed: as on A2
  padding: 32 B                     # [npu]
  expandable_alignment: 16 KiB      # [npu]
card_links:
  - name: SIO
    wiring: mesh
    cards: 2                        # [aff]
    rate: 204 GB/s                  # [source] plans with it; 224 GB/s nominal [sim]
    latency: 0.2 us                 # [sim]
  - name: HCCS
    label: HCCS_SW
    wiring: switch
    rate: 196 GB/s                  # [sim]; a 16-die all-gather reaches 204 [comm], and a lone copy 159 [hixl]
    latency: 0.5 us                 # [sim]
  - name: UB
    wiring: switch
    nodes: 48                       # [cm]: 384 packages
    rate: 104 GB/s                  # [hixl]: 90 for a write and 118 for a read
    latency: 5.5 us                 # [sim]
pcie:
  to_card: 24.8 GB/s                # assumed: as on A2
  from_card: 27.6 GB/s              # assumed
  cards_per_uplink: 2               # assumed
  uplink_width: 1                   # assumed
  latency: 10 us                    # assumed
host:
  sockets: 4                        # assumed
  memory: 2048 GiB                  # assumed
  update_rate: 300 GB/s             # assumed
  rank_update_rate: 20 GB/s         # assumed: a rank's share of the cores
  eager_op: 45 us                   # assumed: as on A2
  read: 700 us                      # assumed: as on A2
network:
  name: RoCE
  rate: 200 Gb/s                    # [cm]
  efficiency: 0.8                   # assumed: as HCCL plans on A2; a lone copy reaches 23.9 GB/s [hixl]
  latency: 7 us                     # [source]
  nodes_per_leaf: 48                # assumed: a supernode
  spread: 0.05                      # assumed
collectives:
  buffer: 400 MiB                   # [hccl]: twice HCCL_BUFFSIZE
  p2p_buffer: 40 MiB                # [npu]: twice P2P_HCCL_BUFFSIZE
  startup: 15.5 us                  # assumed: as on A2
  ramp: 30 us                       # fitted to [comm]
  ramp_size: 4 MiB                  # assumed
  reduce_rate: 1500 GB/s            # fitted to [comm]: reduce-scatter reaches 183 GB/s where all-gather reaches 218
  across_nodes: [ring, halving-doubling, nhr]   # [source]
  all_to_all: pairwise              # [hccl]
