#pragma once

#include "core/host_bytes.h"
#include "kernels/elementwise.h"
#include "kernels/matrix.h"

namespace shardlab::kernels {

/// Working memory that starts on a cache line and only grows. Kernels keep theirs thread-local, so a training step
/// allocates nothing. Each request invalidates the previous one, and returns uninitialised memory.
class Scratch {
 public:
  std::byte* bytes(int64_t count) {
    if (count > capacity_bytes_) {
      memory_ = HostBytes(static_cast<std::size_t>(count));
      capacity_bytes_ = count;
    }
    return memory_.data();
  }

  Matrix matrix(int64_t rows, int64_t cols) {
    return {bytes(rows * cols * element_bytes(DType::fp32)), DType::fp32, rows, cols};
  }

  /// A dense copy of x in fp32.
  Matrix widened(ConstMatrix x) {
    const Matrix wide = matrix(x.rows, x.cols);
    convert(x, wide);
    return wide;
  }

 private:
  HostBytes memory_;
  int64_t capacity_bytes_ = 0;
};

}  // namespace shardlab::kernels
