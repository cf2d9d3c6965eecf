#pragma once

#include <memory>
#include <new>

#include "kernels/matrix.h"

namespace shardlab::kernels {

/// Working memory that starts on a cache line and only grows. Kernels keep theirs thread-local, so a training step
/// allocates nothing. Each request ends the previous one and returns arbitrary contents.
class Scratch {
 public:
  std::byte* bytes(int64_t count) {
    if (count > capacity_bytes_) {
      memory_.reset(static_cast<std::byte*>(::operator new(static_cast<std::size_t>(count), kCacheLine)));
      capacity_bytes_ = count;
    }
    return memory_.get();
  }

  Matrix matrix(int64_t rows, int64_t cols) {
    return {bytes(rows * cols * element_bytes(DType::fp32)), DType::fp32, rows, cols};
  }

 private:
  static constexpr std::align_val_t kCacheLine{64};
  struct Release {
    void operator()(std::byte* memory) const { ::operator delete(memory, kCacheLine); }
  };

  std::unique_ptr<std::byte, Release> memory_;
  int64_t capacity_bytes_ = 0;
};

}  // namespace shardlab::kernels
