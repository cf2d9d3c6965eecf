#!/usr/bin/env bash
# Builds with Clang and its sanitizers, apart from build/, and runs the named parts or all three:
#   address  the tests under AddressSanitizer and UBSan
#   thread   the executor, the transport and the search under ThreadSanitizer
#   fuzz     libFuzzer on each kind of file, for FUZZ_SECONDS each
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/common.sh

# build_with FOLDER SANITIZERS TARGET...
build_with() {
  CC=clang-16 CXX=clang++-16 cmake -S . -B "$1" -G Ninja -DSHARDLAB_UNITY=OFF -DSHARDLAB_SANITIZE="$2" --log-level=WARNING
  cmake --build "$1" --parallel "$(nproc)" --target "${@:3}"
}

run_tests() { ctest --output-on-failure --no-tests=error --parallel "$(nproc)" --test-dir "$@"; }

fuzz() {
  local found=build-address/fuzz/$1 seeds=("tests/fuzz/corpus/$1")
  case $1 in
    job) seeds+=(configs/scenarios examples tests/samples) ;;
    script) seeds+=(examples) ;;
    card) seeds+=(configs/cards) ;;
    profile) seeds+=(configs/frameworks) ;;
  esac
  mkdir -p "$found"
  SHARDLAB_FUZZ=$1 build-address/tests/fuzz/fuzzer -max_total_time="${FUZZ_SECONDS:-60}" -timeout=10 -rss_limit_mb=2048 \
    -max_len=8192 -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix="$found-" "$found" "${seeds[@]}"
}

(($# > 0)) || set -- address thread fuzz
install_packages "${BUILD_PACKAGES[@]}" clang-16 libclang-rt-16-dev llvm-16
# Open MPI leaves memory behind in libraries that it has unloaded, where no suppression can name it.
export ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1
readonly ADDRESS=address,undefined,fuzzer-no-link
for part in "$@"; do
  case $part in
    address)
      build_with build-address $ADDRESS all
      # An outside project cannot link the instrumented library, and ASan cannot start under a cap on memory.
      run_tests build-address -R '^(cli|transport)\.' -E 'install_test|bad_files_test'
      ASAN_OPTIONS=detect_leaks=1 run_tests build-address -E '^(cli|transport)\.'
      ;;
    thread)
      build_with build-thread thread execute_tests transport_tests search_tests
      run_tests build-thread -R '^(execute\.|search\.|transport\.alone)' -E Pruning
      ;;
    fuzz)
      build_with build-address $ADDRESS fuzzer
      for folder in tests/fuzz/corpus/*; do fuzz "${folder##*/}"; done
      ;;
    *) say "There is no part '$part': choose from address, thread and fuzz" && exit 2 ;;
  esac
done
