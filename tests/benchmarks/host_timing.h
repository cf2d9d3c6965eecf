// What the benchmarks of kernels share. Every figure is a host measurement.
#pragma once

#include <algorithm>
#include <ctime>
#include <vector>

#include "core/random.h"
#include "kernels/scratch.h"

namespace shardlab::kernels {

inline constexpr int kRounds = 15;

inline double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

/// Runs independent multiply-adds from registers, as wide as the host has them, and returns the FLOP done.
double saturate_core(DType dtype);

inline double peak_gflops(DType dtype) {
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    const double start = thread_seconds();
    const double flops = saturate_core(dtype);
    best = std::max(best, flops / (thread_seconds() - start) * 1e-9);
  }
  return best;
}

/// From -1 to 1, so that every dtype has the same values and every sum of products is exact.
inline Matrix eighths(Scratch& memory, DType dtype, int64_t rows, int64_t cols) {
  const RandomStream random(rows, "operand");
  std::vector<float> values(rows * cols);
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = static_cast<float>(random.bits(index) % 17) / 8 - 1;
  }
  const Matrix x = {memory.bytes(rows * cols * element_bytes(dtype)), dtype, rows, cols};
  convert(matrix_of(values.data(), rows, cols), x);
  return x;
}

}  // namespace shardlab::kernels
