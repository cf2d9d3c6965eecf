#!/usr/bin/env bash
# Fits the shipped cards and profiles to tests/measured, and records how accurate they then are.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

# Debian's own Python is the one that sees Debian's matplotlib.
[[ -n ${PYTHON:-} ]] || install_packages python3-matplotlib
build shardlab
say "Fitting, and fitting again without each suite"
held=(
  # The runs cannot tell a card's attention from a framework's, or a network from its other tenants.
  attention_efficiency attention_overlap network_efficiency
  # Ascend's link figures are the vendor's or a trace's, and the 910C's small collectives were timed without their start-up.
  ascend-910b3:{link_rate,startup} ascend-910c:{link_rate,outer_link_rate,startup}
  # Only products are determined: a clock times a GEMM speed, and an eager op times a launch scale.
  ascend-910b3:sustained_clock mindspeed:launch_scale deepspeed:launch_scale
  # Transformers calls PyTorch's own kernels, and its passes over memory are traced.
  deepspeed:{gemm_speed,attention_speed,vector_speed,routing_speed,update_speed,unfused_share}
  # These are fused kernels, which run at the memory's rate.
  megatron-legacy:{vector_speed,update_speed} mindspeed:update_speed
  # The 910C's three runs may count a rate for one die or for two.
  ascend-910c:{sustained_clock,eager_op}
  # One run alone bears on it, and that run's slowness is not explained.
  a100-80g:host_read
  # Its eight runs gain almost nothing by overlap, for no cause that we know, and a fit ends at the bound or near it.
  fsdp2:overlap_slowdown
)
# gemm.csv has a card with no preset, whose row is refused.
build/shardlab calibrate tests/measured/{gemm.csv,collectives.csv,*.jsonl} --skip-refused --hold "${held[*]}" \
  --update configs --leave-suites-out --rows --json >build/calibration.json ||
  { say "The calibration failed; see at_bound in build/calibration.json" && exit 1; }
"${PYTHON:-/usr/bin/python3}" -B scripts/record_accuracy.py build/calibration.json
build shardlab
