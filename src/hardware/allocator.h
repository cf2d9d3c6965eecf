#pragma once

#include <cstdint>
#include <optional>

namespace shardlab {

using std::int64_t;

enum class AllocatorKind { caching, expandable };

struct AllocatorSettings {
  AllocatorKind kind = AllocatorKind::caching;
  int64_t capacity_bytes = 0;
  int64_t padding_bytes = 0;
};

/// The caching allocator of PyTorch and torch_npu, over emulated addresses. It can be copied.
class Allocator {
 public:
  using Handle = std::int32_t;

  explicit Allocator(const AllocatorSettings& settings);

  /// Nothing if it does not fit even after the cache is released. Zero bytes take no room.
  std::optional<Handle> allocate(int64_t bytes);
  void free(Handle handle);
  void release_cache();

  /// The size of the block, which is what counts as allocated.
  [[nodiscard]] int64_t size_of(Handle handle) const;
  [[nodiscard]] int64_t address_of(Handle handle) const;

  [[nodiscard]] int64_t allocated_bytes() const;
  [[nodiscard]] int64_t reserved_bytes() const;
  [[nodiscard]] int64_t peak_reserved_bytes() const;

  /// Equal for two allocators with the same blocks at the same addresses, which then answer every request alike.
  [[nodiscard]] std::uint64_t layout_hash() const;
};

}  // namespace shardlab
