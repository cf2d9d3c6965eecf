#!/usr/bin/env bash
# Cross-builds the kernels and their tests for aarch64, and runs them under qemu-user. Arguments go to GoogleTest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/common.sh

install_packages "${BUILD_PACKAGES[@]}" g++-aarch64-linux-gnu qemu-user
cmake -S tests/kernels/cross -B build-arm -G Ninja --log-level=WARNING -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc
cmake --build build-arm --parallel "$(nproc)"
exec qemu-aarch64 -L /usr/aarch64-linux-gnu build-arm/kernels_tests --gtest_brief=1 "$@"
