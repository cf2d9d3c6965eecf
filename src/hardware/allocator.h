#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace shardlab {

using std::int64_t;

enum class AllocatorKind { caching, expandable };

struct AllocatorSettings {
  AllocatorKind kind = AllocatorKind::caching;
  int64_t capacity_bytes = 0;
  int64_t padding_bytes = 0;
  int64_t alignment_bytes = 0;  ///< of blocks of 2 MiB or more in expandable segments; zero for none
  int64_t max_split_bytes = 0;  ///< blocks of this size or more are oversize, and stay whole; zero for no limit
};

/// The caching allocator of PyTorch and torch_npu, over emulated addresses. It can be copied.
class Allocator {
 public:
  using Handle = std::int32_t;

  explicit Allocator(const AllocatorSettings& settings);

  /// Nothing if it does not fit even after the cache is released. Zero bytes take no room. A block that was made for
  /// one stream never serves the other.
  std::optional<Handle> allocate(int64_t bytes, bool on_side_stream = false);
  void free(Handle handle);
  void release_cache();

  /// The size of the block, which is what counts as allocated.
  [[nodiscard]] int64_t size_of(Handle handle) const;
  [[nodiscard]] int64_t address_of(Handle handle) const;

  [[nodiscard]] int64_t allocated_bytes() const { return allocated_bytes_; }
  [[nodiscard]] int64_t reserved_bytes() const { return reserved_bytes_; }
  [[nodiscard]] int64_t peak_reserved_bytes() const { return peak_reserved_bytes_; }

  /// Equal for two allocators with the same blocks at the same addresses, which then answer every request alike.
  [[nodiscard]] std::uint64_t layout_hash() const;

 private:
  static constexpr Handle kNone = -1;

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

  /// Ordered as PyTorch orders free blocks: by size, then by address.
  struct Entry {
    int64_t bytes = 0;
    int64_t address = 0;
    Handle handle = kNone;

    bool operator<(const Entry& other) const {
      return bytes != other.bytes ? bytes < other.bytes : address < other.address;
    }
  };

  struct Pool {
    std::vector<Entry> cached;
    std::vector<Entry> unmapped;  ///< entered with no size, so in address order
  };

  // Each of these gives a cached block that is in no list, or kNone.
  Handle take_best_fit(PoolId id, int64_t bytes);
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

  Handle add_block(const Block& block);
  Handle split(Handle handle, int64_t front_bytes);
  Handle merge_neighbours(Handle handle);
  void absorb_next(Handle handle);
  void list(Handle handle);
  void unlist(Handle handle);
  std::vector<Entry>& list_of(const Block& block);
  [[nodiscard]] Entry entry_of(Handle handle) const;
  [[nodiscard]] static std::uint64_t hash_of(const Block& block);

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
  std::uint64_t allocated_hash_ = 0;
};

}  // namespace shardlab
