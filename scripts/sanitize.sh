#!/usr/bin/env bash
# Builds with Clang and its sanitizers, apart from build/, and runs the named parts or all three:
#   address  the tests under AddressSanitizer and UBSan
#   thread   the executor, the transport and the search under ThreadSanitizer
#   fuzz     libFuzzer on each kind of file, for FUZZ_SECONDS each (600), with a dictionary; it prints the coverage
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/common.sh

# build_with FOLDER SANITIZERS TARGET...
build_with() {
  CC=clang-16 CXX=clang++-16 cmake -S . -B "$1" -G Ninja -DSHARDLAB_SANITIZE="$2" --log-level=WARNING
  cmake --build "$1" --parallel "$(nproc)" --target "${@:3}"
}

run_tests() { ctest --output-on-failure --no-tests=error --parallel "$(nproc)" --test-dir "$@"; }

(($# > 0)) || set -- address thread fuzz
install_packages "${BUILD_PACKAGES[@]}" clang-16 libclang-rt-16-dev llvm-16
# Open MPI leaves memory behind in libraries that it has unloaded, where no suppression can name it.
export ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1
readonly ADDRESS=address,undefined,fuzzer-no-link
for part in "$@"; do
  case $part in
    address)
      build_with build-address $ADDRESS all
      ASAN_OPTIONS=detect_leaks=1 run_tests build-address -E '^(cli|transport)\.'
      # An outside project cannot link the instrumented library, and ASan cannot start under a cap on memory.
      run_tests build-address -R '^(cli|transport)\.' -E 'install_test|bad_files_test'
      ;;
    thread)
      build_with build-thread thread execute_tests transport_tests search_tests
      run_tests build-thread -R '^(execute\.|search\.|transport\.alone)' -E Pruning
      ;;
    fuzz)
      build_with build-address $ADDRESS fuzzer
      python3 -B scripts/fuzz.py build-address/tests/fuzz/fuzzer "${FUZZ_SECONDS:-600}"
      ;;
    *) say "There is no part '$part': choose from address, thread and fuzz" && exit 2 ;;
  esac
done
