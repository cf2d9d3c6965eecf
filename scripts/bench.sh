#!/usr/bin/env bash
# Measures every figure of docs/internals/performance.md, in about ten minutes. Run it on an idle machine.
# Usage: bench.sh [gemm] [all-reduce] [training] [scaling] [logs] [python]
# Training needs TORCH_PYTHON, a Python outside the checkout that has torch and transformers.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/common.sh

readonly PROGRAMS=build/tests/benchmarks
(($# > 0)) || set -- gemm all-reduce training scaling logs python
for part in "$@"; do
  case $part in
    gemm | all-reduce | scaling | logs | python) ;;
    training) : "${TORCH_PYTHON:?name a Python that has torch and transformers, or leave the training part out}" ;;
    *) say "There is no part '$part': choose from gemm, all-reduce, training, scaling, logs and python" && exit 2 ;;
  esac
done

install_packages libdnnl-dev libopenblas-dev time
prepare_python
build _core -DSHARDLAB_BENCHMARKS=ON "${PYTHON_OPTIONS[@]}"
cmake --build build --target gemm_benchmark all_reduce_benchmark >&2

for part in "$@"; do
  say "Host measurements: $part"
  case $part in
    gemm) env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $PROGRAMS/gemm_benchmark ;;
    all-reduce)
      for ranks in 2 8; do mpirun --oversubscribe --allow-run-as-root -np $ranks $PROGRAMS/all_reduce_benchmark; done
      ;;
    training) python3 -B tests/benchmarks/training_benchmark.py build/shardlab "$TORCH_PYTHON" ;;
    scaling) python3 -B tests/benchmarks/scaling_benchmark.py build/shardlab ;;
    logs) python3 -B tests/benchmarks/log_benchmark.py build/shardlab ;;
    python) PYTHONPATH=build/python "$TEST_PYTHON" -B tests/benchmarks/python_benchmark.py build/shardlab ;;
  esac
done
