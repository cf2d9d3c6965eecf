#pragma once

#include <cstddef>
#include <memory>

namespace shardlab {

/// Uninitialised host memory that starts on a cache line, so that no vector load straddles two.
class HostBytes {
 public:
  HostBytes() = default;
  /// Aligned by hand: glibc's aligned allocator cannot reuse a freed block for a request of the same size.
  explicit HostBytes(std::size_t count) : memory_(std::make_unique_for_overwrite<std::byte[]>(count + kCacheLine)) {}

  [[nodiscard]] std::byte* data() const {
    void* first = memory_.get();
    std::size_t room = kCacheLine;
    return static_cast<std::byte*>(std::align(kCacheLine, 1, first, room));
  }

 private:
  static constexpr std::size_t kCacheLine = 64;
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace shardlab
