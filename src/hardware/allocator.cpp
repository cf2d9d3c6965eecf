// The rules are those of PyTorch's c10/cuda/CUDACachingAllocator.cpp and torch_npu's NPUCachingAllocator.cpp, for two
// streams. Where the driver would choose a segment's address, we take the lowest that is free.
#include "hardware/allocator.h"

#include <algorithm>
#include <tuple>

#include "core/errors.h"
#include "core/random.h"
#include "hardware/segments.h"

namespace shardlab {
namespace {

constexpr int64_t kGranuleBytes = 512;
constexpr int64_t kMostOversizeWasteBytes = 20 * kMiB;
constexpr int64_t kAlignedFromBytes = 2 * kMiB;

/// A multiple of both page sizes, and more than any job asks for.
constexpr int64_t kPoolAddressBytes = kSharedSegmentBytes << 36U;

/// Stands for every request of zero bytes.
constexpr Allocator::Handle kEmpty = 0;

std::uint64_t hash_of_block(int64_t address, int64_t bytes) {
  constexpr std::uint64_t kOddBits = 0xd6e8feb86659fd93;
  return mix_bits(address + bytes * kOddBits);
}

/// Those of two neighbouring ranges add up to that of their union.
std::uint64_t hash_of_range(int64_t address, int64_t bytes) {
  return hash_of_block(address + bytes, 1) - hash_of_block(address, 1);
}

}  // namespace

Allocator::Allocator(const AllocatorSettings& settings) : settings_(settings) {
  settings_.capacity_bytes = std::min(settings.capacity_bytes, kPoolAddressBytes / 4);
  blocks_.push_back({.state = State::allocated});
  int64_t address = 0;
  for (const PoolId id : {PoolId{false, false}, {true, false}, {false, true}, {true, true}}) {
    const Handle all = add_block();
    blocks_[all] = {.address = address, .bytes = kPoolAddressBytes, .pool = id};
    list(all);
    address += kPoolAddressBytes;
  }
}

[[gnu::flatten]] Allocator::Handle Allocator::find_room(int64_t bytes, bool on_side_stream) {
  ensure(bytes >= 0, "cannot allocate {} bytes", bytes);
  if (bytes == 0) return kEmpty;
  // The upper bound keeps the rounding from overflowing, and no capacity reaches it.
  const int64_t rounded = round_up(std::min(bytes, kPoolAddressBytes / 2) + settings_.padding_bytes, kGranuleBytes);
  const PoolId id{rounded <= kLargestSmallBytes, on_side_stream};

  Handle handle = take_best_fit(id, rounded);
  if (handle == kNone) handle = reserve_or_make_room(id, rounded);
  if (handle == kNone) return kNone;

  handle = trim(handle, rounded);
  Block& block = blocks_[handle];
  block.state = State::allocated;
  allocated_bytes_ += block.bytes;
  layout_hash_ += hash_of_block(block.address, block.bytes);
  return handle;
}

[[gnu::flatten]] void Allocator::free(Handle handle) {
  if (handle == kEmpty) return;
  Block& block = blocks_.at(handle);
  ensure(block.state == State::allocated, "block {} is freed twice", handle);
  allocated_bytes_ -= block.bytes;
  layout_hash_ -= hash_of_block(block.address, block.bytes);
  block.state = State::cached;
  list(merge_neighbours(handle));
}

void Allocator::release_cache() {
  for (const Pool& each : pools_) {
    for (const Handle handle : each.cached.in_order()) {
      if (expandable()) {
        release_pages(handle);
      } else {
        release_segment(handle);
      }
    }
  }
}

Allocator::Handle Allocator::take_best_fit(PoolId id, int64_t bytes) {
  CachedBlocks& cached = pool(id).cached;
  Handle best = cached.first_from({.bytes = bytes});
  if (best == kNone) return kNone;
  // A block that can grow into unmapped space counts at its grown size, so that it is kept for a larger request.
  const auto reach = [this](Handle handle) {
    const Block& next = blocks_[blocks_[handle].next];
    return blocks_[handle].bytes + (next.state == State::unmapped ? next.bytes : 0);
  };
  while (expandable() && reach(best) > size_of(best)) {
    const Handle later = cached.first_from({size_of(best), address_of(best) + 1});
    if (later == kNone || reach(later) >= reach(best)) break;
    best = later;
  }
  if (is_oversize(bytes) ? size_of(best) >= bytes + kMostOversizeWasteBytes : is_oversize(size_of(best))) return kNone;
  cached.erase(best);
  return best;
}

[[gnu::noinline]] Allocator::Handle Allocator::reserve_or_make_room(PoolId id, int64_t bytes) {
  Handle handle = reserve(id, bytes);
  if (handle == kNone && settings_.max_split_bytes > 0 && !id.small && !expandable()) {
    release_oversize(id, bytes);
    handle = reserve(id, bytes);
  }
  if (handle != kNone) return handle;
  release_cache();
  return reserve(id, bytes);
}

Allocator::Handle Allocator::reserve(PoolId id, int64_t bytes) {
  return expandable() ? reserve_pages(id, bytes) : reserve_segment(id, segment_bytes(bytes));
}

Allocator::Handle Allocator::reserve_segment(PoolId id, int64_t bytes) {
  for (const Handle gap : pool(id).unmapped) {
    if (size_of(gap) < bytes) continue;
    if (map(gap, bytes) == kNone) return kNone;
    blocks_[gap].starts_segment = true;
    layout_hash_ += hash_of_block(address_of(gap), 0);
    return gap;
  }
  return kNone;
}

Allocator::Handle Allocator::reserve_pages(PoolId id, int64_t bytes) {
  Handle start = kNone;
  for (const Handle gap : pool(id).unmapped) {
    const Handle previous = blocks_[gap].previous;
    const Handle candidate = previous != kNone && blocks_[previous].state == State::cached ? previous : gap;
    if (has_room_from(candidate, bytes)) {
      start = candidate;
      break;
    }
  }
  if (start == kNone) return kNone;

  while (blocks_[start].state == State::unmapped || blocks_[start].bytes < bytes) {
    const bool begun = blocks_[start].state == State::cached;
    const Handle gap = begun ? blocks_[start].next : start;
    const int64_t missing = round_up(bytes - (begun ? blocks_[start].bytes : 0), page_bytes(id.small));
    if (map(gap, std::min(missing, blocks_[gap].bytes)) == kNone) return kNone;
    start = merge_neighbours(gap);
    list(start);
  }
  unlist(start);
  return start;
}

bool Allocator::has_room_from(Handle handle, int64_t bytes) const {
  for (; bytes > 0 && handle != kNone && blocks_[handle].state != State::allocated; handle = blocks_[handle].next) {
    bytes -= blocks_[handle].bytes;
  }
  return bytes <= 0;
}

Allocator::Handle Allocator::map(Handle unmapped, int64_t bytes) {
  if (bytes > settings_.capacity_bytes - reserved_bytes_) return kNone;
  unlist(unmapped);
  if (bytes < blocks_[unmapped].bytes) list(split(unmapped, bytes));
  blocks_[unmapped].state = State::cached;
  layout_hash_ += hash_of_range(address_of(unmapped), bytes);
  reserved_bytes_ += bytes;
  peak_reserved_bytes_ = std::max(peak_reserved_bytes_, reserved_bytes_);
  return unmapped;
}

/// Splits off the part of a block that a request does not need, and caches it if it is large enough.
Allocator::Handle Allocator::trim(Handle handle, int64_t bytes) {
  if (expandable() && settings_.alignment_bytes > 0 && bytes >= kAlignedFromBytes) {
    const int64_t skipped = round_up(blocks_[handle].address, settings_.alignment_bytes) - blocks_[handle].address;
    if (skipped > 0 && skipped + bytes <= blocks_[handle].bytes) {
      const Handle aligned = split(handle, skipped);
      list(handle);
      handle = aligned;
    }
  }
  const int64_t spare = blocks_[handle].bytes - bytes;
  const bool splits = blocks_[handle].pool.small || expandable() ? spare >= kGranuleBytes
                                                                 : spare > kLargestSmallBytes && !is_oversize(bytes);
  if (splits) list(split(handle, bytes));
  return handle;
}

/// Releases the smallest oversize block that is large enough, or else the largest ones until they cover the request.
void Allocator::release_oversize(PoolId id, int64_t bytes) {
  const int64_t wanted = std::max(bytes, settings_.max_split_bytes);
  if (const Handle enough = pool(id).cached.first_from({.bytes = wanted}); enough != kNone)
    return release_segment(enough);
  const std::vector<Handle> cached = pool(id).cached.in_order();
  int64_t released = 0;
  for (auto each = cached.rbegin(); each != cached.rend() && released < wanted && is_oversize(size_of(*each)); ++each) {
    released += size_of(*each);
    release_segment(*each);
  }
}

void Allocator::release_segment(Handle handle) {
  const Block& next = blocks_[blocks_[handle].next];
  if (!blocks_[handle].starts_segment || !(next.starts_segment || next.state == State::unmapped)) return;
  layout_hash_ -= hash_of_block(address_of(handle), 0);
  unlist(handle);
  unmap(handle);
}

void Allocator::release_pages(Handle handle) {
  const Block block = blocks_[handle];
  const int64_t page = page_bytes(block.pool.small);
  const int64_t begin = round_up(block.address, page);
  const int64_t end = (block.address + block.bytes) / page * page;
  if (begin >= end) return;
  unlist(handle);
  if (end < block.address + block.bytes) list(split(handle, end - block.address));
  if (begin > block.address) {
    const Handle pages = split(handle, begin - block.address);
    list(handle);
    handle = pages;
  }
  unmap(handle);
}

void Allocator::unmap(Handle handle) {
  Block& block = blocks_[handle];
  layout_hash_ -= hash_of_range(block.address, block.bytes);
  reserved_bytes_ -= block.bytes;
  block.state = State::unmapped;
  block.starts_segment = false;
  list(merge_neighbours(handle));
}

Allocator::Handle Allocator::add_block() {
  if (spare_handles_.empty()) {
    blocks_.emplace_back();
    return static_cast<Handle>(blocks_.size() - 1);
  }
  const Handle handle = spare_handles_.back();
  spare_handles_.pop_back();
  return handle;
}

/// Cuts an unlisted block in two and gives the back part.
Allocator::Handle Allocator::split(Handle handle, int64_t front_bytes) {
  const Handle added = add_block();
  Block& front = blocks_[handle];
  Block& back = blocks_[added];
  std::tie(back.address, back.bytes) = std::tuple(front.address + front_bytes, front.bytes - front_bytes);
  std::tie(back.previous, back.next, back.starts_segment) = std::tuple(handle, front.next, false);
  std::tie(back.state, back.pool) = std::tie(front.state, front.pool);
  if (front.next != kNone) blocks_[front.next].previous = added;
  front.next = added;
  front.bytes = front_bytes;
  return added;
}

/// Joins an unlisted block to its neighbours in the same state and segment, and gives the whole, unlisted.
Allocator::Handle Allocator::merge_neighbours(Handle handle) {
  const Block& block = blocks_[handle];
  if (block.next != kNone && blocks_[block.next].state == block.state && !blocks_[block.next].starts_segment) {
    unlist(block.next);
    absorb_next(handle);
  }
  if (block.previous == kNone || blocks_[block.previous].state != block.state || block.starts_segment) return handle;
  unlist(block.previous);
  absorb_next(block.previous);
  return block.previous;
}

void Allocator::absorb_next(Handle handle) {
  Block& block = blocks_[handle];
  spare_handles_.push_back(block.next);
  block.bytes += blocks_[block.next].bytes;
  block.next = blocks_[block.next].next;
  if (block.next != kNone) blocks_[block.next].previous = handle;
}

void Allocator::list(Handle handle) {
  const Block& block = blocks_[handle];
  if (block.state == State::cached) return pool(block.pool).cached.insert(handle, {block.bytes, block.address});
  pool(block.pool).unmapped.insert(place_among_unmapped(block), handle);
}

void Allocator::unlist(Handle handle) {
  const Block& block = blocks_[handle];
  if (block.state == State::cached) return pool(block.pool).cached.erase(handle);
  pool(block.pool).unmapped.erase(place_among_unmapped(block));
}

std::vector<Allocator::Handle>::iterator Allocator::place_among_unmapped(const Block& block) {
  return std::ranges::lower_bound(pool(block.pool).unmapped, block.address, {},
                                  [this](Handle handle) { return address_of(handle); });
}

}  // namespace shardlab
