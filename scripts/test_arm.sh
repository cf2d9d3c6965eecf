#!/usr/bin/env bash
# Cross-builds the whole program for 64-bit Arm. Then, under qemu as a core with neither SVE nor bf16, it runs the
# kernels' tests, the check against PyTorch's losses and two steps of the demo. It needs Debian.
# qemu trains some hundred times slower than the host, so the check is of Qwen3 alone, unless REFERENCES='*Reference*'.
# Arguments go to the demo's `shardlab run`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/common.sh

export SHARDLAB_ARM_ROOT=$CACHE/arm64 QEMU_CPU=neoverse-n1 # ARMv8.2, as Kunpeng 920 is
readonly QEMU=(qemu-aarch64 -L "$SHARDLAB_ARM_ROOT")

# Unpacks Debian's arm64 libraries, and leaves the host's own packages alone.
fetch_libraries() {
  local state=$SHARDLAB_ARM_ROOT/apt package link
  mkdir -p "$state/lists/partial" "$state/archives/partial" && touch "$state/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Lists=$state/lists"
    -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" -o Debug::NoLocking=1)
  "${apt[@]}" update
  "${apt[@]}" install --yes --download-only --no-install-recommends libc6-dev libopenmpi3 libboost-program-options-dev \
    libeigen3-dev libfmt-dev libicu-dev libspdlog-dev libyaml-cpp-dev nlohmann-json3-dev libgtest-dev libgmock-dev \
    libre2-dev zlib1g-dev
  for package in "$state"/archives/*.deb; do dpkg --extract "$package" "$SHARDLAB_ARM_ROOT"; done
  find "$SHARDLAB_ARM_ROOT" -type l -lname '/*' | while read -r link; do
    ln -sfn "$SHARDLAB_ARM_ROOT$(readlink "$link")" "$link"
  done
  rm -r "$state" && touch "$SHARDLAB_ARM_ROOT/is-complete"
}

install_packages "${BUILD_PACKAGES[@]}" g++-aarch64-linux-gnu qemu-user
[[ -e $SHARDLAB_ARM_ROOT/is-complete ]] || fetch_libraries
cmake -S . -B build-arm -G Ninja --toolchain cmake/aarch64.cmake --log-level=WARNING
cmake --build build-arm --parallel "$(nproc)" --target shardlab kernels_tests execute_tests

say "The kernels' tests"
"${QEMU[@]}" build-arm/tests/kernels/kernels_tests --gtest_brief=1
say "The losses and gradient norms beside PyTorch's"
"${QEMU[@]}" build-arm/tests/execute/execute_tests --gtest_brief=1 --gtest_filter="${REFERENCES:-Models/Reference.*/3}"
say "The demo"
# qemu lacks the system call by which Open MPI copies between processes.
exec mpirun --oversubscribe --allow-run-as-root --mca btl_vader_single_copy_mechanism none -np 8 \
  "${QEMU[@]}" build-arm/shardlab run llama2-7b-zero3 --steps 2 --set train.warmup_steps=0 "$@"
