#!/usr/bin/env bash
# Measures every figure of docs/internals/performance.md. Allow half an hour or more, and run it on an idle machine.
# Usage: bench.sh [answers] [gemm] [blocks] [all-reduce] [training] [scaling] [logs] [python]
# Training needs TORCH_PYTHON, a Python outside the checkout that has torch and transformers.
# OTHER_SHARDLAB may name another build of the command, to set its answers and their times beside ours.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/common.sh

readonly PROGRAMS=build/tests/benchmarks
(($# > 0)) || set -- answers gemm blocks all-reduce training scaling logs python
for part in "$@"; do
  case $part in
    answers | gemm | blocks | all-reduce | scaling | logs | python) ;;
    training) : "${TORCH_PYTHON:?name a Python that has torch and transformers, or leave the training part out}" ;;
    *) say "There is no part '$part': choose from answers, gemm, blocks, all-reduce, training, scaling, logs and python" && exit 2 ;;
  esac
done

install_packages libdnnl-dev libopenblas-dev time
prepare_python
build _core -DSHARDLAB_BENCHMARKS=ON "${PYTHON_OPTIONS[@]}"
cmake --build build --target gemm_benchmark block_benchmark all_reduce_benchmark >&2

for part in "$@"; do
  say "Host measurements: $part"
  case $part in
    answers) python3 -B tests/benchmarks/answer_benchmark.py build/shardlab ${OTHER_SHARDLAB:+"$OTHER_SHARDLAB"} ;;
    blocks) $PROGRAMS/block_benchmark ;;
    gemm) env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $PROGRAMS/gemm_benchmark ;;
    all-reduce)
      for ranks in 2 8; do mpirun --oversubscribe --allow-run-as-root -np $ranks $PROGRAMS/all_reduce_benchmark; done
      ;;
    training)
      python3 -B tests/benchmarks/training_benchmark.py build/shardlab "$TORCH_PYTHON" "$($PROGRAMS/block_benchmark --peak)"
      ;;
    scaling) python3 -B tests/benchmarks/scaling_benchmark.py build/shardlab ;;
    logs) python3 -B tests/benchmarks/log_benchmark.py build/shardlab ;;
    python) PYTHONPATH=build/python "$TEST_PYTHON" -B tests/benchmarks/python_benchmark.py build/shardlab ;;
  esac
done
