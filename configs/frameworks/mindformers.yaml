# MindFormers: a compiled MindSpore graph on Ascend
#
# Paths are in mindspore-lab/mindformers.
# Time figures are fitted or assumed, as docs/reference/frameworks.md explains.
off_ascend: megatron
memory:
  fp32_shards: false                # configs/llama2: parameters are 16-bit
  moments_at_set_up: true           # mindformers/core/optim/adamw.py
  loss_temporaries: 2               # assumed: a softmax, and the labels one-hot
  keeps_gathered: true              # configs/llama2: parallel_optimizer_comm_recompute is off
  expert_load_spread: 0.5           # assumed
time:
  gemm_speed: 1.01
  attention_speed: 0.77
  vector_speed: 1
  update_speed: 1
  collective_speed: 0.927
  launch_scale: 0
  overlap_slowdown: 0.49
  micro_batch_host_s: 4.322 ms
  step_host_s: 0 ms
  waits_for_slowest: true
defaults:
  cluster.allocator: expandable     # assumed: the nearest to a graph's planned memory
  precision.grad_dtype: same        # gradients have their parameter's type
launches:
  objectives: []
  optimizers: [muon]
  formats: []
  schedules: [1f1b, interleaved, gpipe]
  extras: [recompute_by_stage, recompute_activation, hybrid, allgather, expert_capacity, etp]
