# Ascend 910B3: 64 GiB, 295 TFLOPS, in an Atlas A2 node of eight on an HCCS mesh
#
# [ini]    hicann/runtime@681ef761: src/platform/platform_config/
# [sim]    Ascend/msmodeling@84fec853: tensor_cast/device.py
# [trace]  Ascend/msinsight@4e16fca1: test/st/level2/, a profile of four 910B4 cards
# [rates]  the measured products in tests/measured/gemm.csv
# [gemm]   Ascend/msprof-analyze@8399c1cd: kernel_details.csv, a profile of a 910B1
# [limu]   gameofdimension/limulidae@27a8db0a: README.md
# [npu]    Ascend/pytorch@9e73e708: NPUCachingAllocator.cpp and docs/zh/api/environment_variable/
# [hccl]   hicann/hccl@09300b70: docs/zh/user_guide/
# [source] HCCL's source: device_capacity.cc, coll_alg_operator.cc and task_profiling.h
# [swift]  modelscope/ms-swift@3602360a: docs/source_en/BestPractices/NPU-support.md
# [dmi]    a user's ascend-dmi results on a 910B3, author unknown
# [report] users' logs and product surveys, authors unknown
# [hixl]   hicann/hixl@9ed283b2: benchmarks/performance.md
# [aff]    Ascend/mind-cluster@22bb3d98: 03_ascend_ai_processor_based_affinity.md
cards_per_node: 8                   # [swift]
most_cards_per_node: 16             # an Atlas 200T A2 Box16; assumed: two such meshes, joined by PCIe
compute:
  bf16: true                        # [ini]
  clock: 1800 MHz                   # [ini]
  matrix_tflops: 294.9              # [ini]: 20 cube cores x 1800 MHz x 8192; the headline 313 adds the vector units
  matrix_fp32_tflops: 73.7          # [sim]: a quarter of that
  vector_fp32_tflops: 9             # [sim]
  gemm_efficiency: 0.871            # calibrated; starting value: fitted to [rates]
  attention_efficiency: 0.86        # fitted to [trace] and to one head on a 910B2; see docs/reference/kernels.md
  launch: 2 us                      # [sim]
  host_launch: 15 us                # [trace]: 13 to 17 us for an aclnn call
  sustained_clock: 1                # assumed
  spread: 0.01                      # assumed: cards of one kind differ by a few percent under load
cores:
  count: 20                         # [ini]
  vector_count: 40                  # [ini]
  l2: 192 MiB                       # [ini]
  l1: 512 KiB                       # [ini]
  l0_input: 64 KiB                  # [ini]
  l0_output: 128 KiB                # [ini]
  vector_buffer: 192 KiB            # [ini]
  l2_rate: 198 GB/s                 # assumed: 110 B a cycle
  l1_rate: 461 GB/s                 # assumed: 256 B a cycle
  l2_sharing: 0.11                  # fitted to one product in [trace], whose k is 151936
  line: 512 B                       # assumed
  aligned: 32 B                     # [ini]
  copy_latency: 0.5 us              # assumed
  early_copy_out: true              # [gemm]: a k of 1536 is as fast as one of 12288
  handoff: 1 us                     # assumed: cube and vector cores are apart
  softmax_ops: 8                    # assumed: scale, mask, max, subtract, exp, sum, convert, rescale
memory:
  usable: 60.96 GiB                 # what PyTorch sees: github.com/sgl-project/sglang/issues/15453
  runtime: 3.04 GiB                 # assumed: the rest of its 64 GiB
  rate: 1600 GB/s                   # [sim]
  efficiency: 0.8                   # [limu]: 1280 GB/s read and written by torch.exp
  padding: 32 B                     # [npu]
  expandable_alignment: 16 KiB      # [npu]
card_links:
  - name: HCCS
    wiring: mesh                    # [swift], [hccl]
    cards: 8                        # [swift]
    rate: 18.3 GB/s                 # [source] plans with it and [trace] measures it; 28 GB/s nominal [sim]
    latency: 0.5 us                 # [sim]
pcie:
  to_card: 24.8 GB/s                # [dmi]
  from_card: 27.6 GB/s              # [dmi]
  cards_per_uplink: 2               # [swift]: cards sit in pairs
  uplink_width: 1                   # assumed
  latency: 10 us                    # assumed
host:
  sockets: 4                        # [swift]: four ranges of CPU affinity
  memory: 1536 GiB                  # assumed
  update_rate: 200 GB/s             # assumed
  rank_update_rate: 20 GB/s         # assumed: a rank's share of the cores
  eager_op: 46.1 us                 # calibrated; starting value: assumed, an Arm core at half an x86's pace
  read: 651 us                      # calibrated; starting value: assumed, with a kernel on the AI CPU
network:
  name: RoCE
  rate: 200 Gb/s                    # [sim]
  efficiency: 0.8                   # [source] plans with 20 GB/s
  latency: 7 us                     # [source]
  nodes_per_leaf: 4                 # assumed
  spread: 0.05                      # assumed
collectives:
  buffer: 400 MiB                   # [hccl]: twice HCCL_BUFFSIZE
  p2p_buffer: 40 MiB                # [npu]: twice P2P_HCCL_BUFFSIZE
  startup: 15.5 us                  # [trace]: a scalar all-reduce takes 16.5 us, two hops included
  reduce_rate: 550 GB/s             # [trace]: all-reduce reaches 18.0 GB/s where all-gather reaches 18.3
  across_nodes: [ring, halving-doubling, nhr]   # [source]
  all_to_all: pairwise              # [hccl]
  pipeline_from: 32 KiB             # [source]
  pipeline_all_reduce_from: 1 MiB   # [source]
years:
  - until: 2024                     # assumed: before torch_npu launched most ops through aclnn and its task queue
    host:
      eager_op: 87.9 us             # calibrated; starting value: assumed
