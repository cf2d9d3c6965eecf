#!/usr/bin/env bash
# Fits the shipped cards and profiles to tests/measured, and records how accurate they then are.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

# Debian's own Python is the one that sees Debian's matplotlib.
[[ -n ${PYTHON:-} ]] || install_packages python3-matplotlib
build shardlab
say "Fitting, and fitting again with models left out"
# The runs cannot tell a card's attention from a framework's, or a network from its other tenants.
# Ascend's link figures are the vendor's or a trace's, and the 910C's small collectives were timed without their start-up.
held=attention_efficiency,network_efficiency,ascend-910b3:link_rate,ascend-910b3:startup,ascend-910c:link_rate,ascend-910c:outer_link_rate,ascend-910c:startup
# gemm.csv has a card with no preset, whose row is refused.
build/shardlab calibrate tests/measured/{gemm.csv,collectives.csv,runs.jsonl} --skip-refused --hold "$held" \
  --update configs --cross-validate --rows --json >build/calibration.json
"${PYTHON:-/usr/bin/python3}" -B scripts/record_accuracy.py build/calibration.json
build shardlab
