#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs every test, those under mpirun included.
# Arguments go to ctest: try -R transport.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/common.sh

prepare_python
build all "${PYTHON_OPTIONS[@]}"

say "Running the tests"
exec ctest --test-dir build --output-on-failure --no-tests=error --parallel "$(nproc)" "$@"
