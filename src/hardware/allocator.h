#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "hardware/allocator_settings.h"
#include "hardware/cached_blocks.h"

namespace shardlab {

/// The caching allocator of PyTorch and torch_npu, over emulated addresses. It can be copied.
class Allocator {
 public:
  using Handle = CachedBlocks::Handle;

  explicit Allocator(const AllocatorSettings& settings);

  /// Nothing if it does not fit even after the cache is released. Zero bytes take no room. A block that was made for
  /// one stream never serves the other.
  std::optional<Handle> allocate(int64_t bytes, bool on_side_stream = false) {
    const Handle handle = find_room(bytes, on_side_stream);
    return handle == kNone ? std::nullopt : std::optional(handle);
  }
  void free(Handle handle);
  void release_cache();

  /// The size of the block, which is what counts as allocated.
  [[nodiscard]] int64_t size_of(Handle handle) const { return blocks_[handle].bytes; }
  [[nodiscard]] int64_t address_of(Handle handle) const { return blocks_[handle].address; }

  [[nodiscard]] int64_t allocated_bytes() const { return allocated_bytes_; }
  [[nodiscard]] int64_t reserved_bytes() const { return reserved_bytes_; }
  [[nodiscard]] int64_t peak_reserved_bytes() const { return peak_reserved_bytes_; }

  /// Equal for two allocators with the same blocks at the same addresses, which then answer every request alike.
  [[nodiscard]] std::uint64_t layout_hash() const { return layout_hash_; }

 private:
  static constexpr Handle kNone = CachedBlocks::kNone;

  enum class State : std::uint8_t { allocated, cached, unmapped };

  struct PoolId {
    bool small = false;
    bool on_side_stream = false;
  };

  /// A pool's blocks tile its own range of addresses, and are linked in address order. The last is always unmapped.
  struct Block {
    int64_t address = 0;
    int64_t bytes = 0;
    Handle previous = kNone;
    Handle next = kNone;
    State state = State::unmapped;
    PoolId pool;
    bool starts_segment = false;  ///< so it never merges with the block before it
  };

  struct Pool {
    CachedBlocks cached;
    std::vector<Handle> unmapped;  ///< in address order
  };

  /// GCC returns an optional through memory, which would take a fifth of the time.
  Handle find_room(int64_t bytes, bool on_side_stream);

  // Each of these gives a cached block that is in no list, or kNone.
  Handle take_best_fit(PoolId id, int64_t bytes);
  Handle reserve_or_make_room(PoolId id, int64_t bytes);
  Handle reserve(PoolId id, int64_t bytes);
  Handle reserve_segment(PoolId id, int64_t bytes);
  Handle reserve_pages(PoolId id, int64_t bytes);
  Handle map(Handle unmapped, int64_t bytes);

  Handle trim(Handle handle, int64_t bytes);
  void release_oversize(PoolId id, int64_t bytes);
  void release_segment(Handle handle);
  void release_pages(Handle handle);
  void unmap(Handle handle);
  [[nodiscard]] bool has_room_from(Handle handle, int64_t bytes) const;

  Handle add_block();
  Handle split(Handle handle, int64_t front_bytes);
  Handle merge_neighbours(Handle handle);
  void absorb_next(Handle handle);
  void list(Handle handle);
  void unlist(Handle handle);
  std::vector<Handle>::iterator place_among_unmapped(const Block& block);

  [[nodiscard]] bool expandable() const { return settings_.kind == AllocatorKind::expandable; }
  [[nodiscard]] bool is_oversize(int64_t bytes) const {
    return settings_.max_split_bytes > 0 && bytes >= settings_.max_split_bytes;
  }
  Pool& pool(PoolId id) { return pools_[(id.small ? 1 : 0) + (id.on_side_stream ? 2 : 0)]; }

  AllocatorSettings settings_;
  std::vector<Block> blocks_;
  std::vector<Handle> spare_handles_;
  std::array<Pool, 4> pools_;
  int64_t allocated_bytes_ = 0;
  int64_t reserved_bytes_ = 0;
  int64_t peak_reserved_bytes_ = 0;
  /// Of the allocated blocks, the mapped ranges and the starts of segments. The cached blocks are what those leave.
  std::uint64_t layout_hash_ = 0;
};

}  // namespace shardlab
