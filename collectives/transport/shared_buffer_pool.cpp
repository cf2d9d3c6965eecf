#include "collectives/transport/shared_buffer_pool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstring>

#include "core/errors.h"
#include "core/units.h"

namespace shardlab {
namespace {

/// Each buffer starts with a cache line that says whether it is in use.
constexpr std::size_t kHeaderBytes = 64;

rlim_t limit_of(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

/// Only the pages that are used take memory, but all would count against a limit on the address space.
std::size_t chosen_pool_bytes() {
  if (const char* mebibytes = std::getenv("SHARDLAB_SHELF_MIB")) {
    std::uint16_t count = 0;
    const char* end = mebibytes + std::strlen(mebibytes);
    const auto [rest, error] = std::from_chars(mebibytes, end, count);
    if (error != std::errc() || rest != end) refuse("SHARDLAB_SHELF_MIB must be a whole number from 0 to 65535");
    return std::size_t{count} << 20U;
  }
  return limit_of(RLIMIT_AS) == RLIM_INFINITY ? std::size_t{1} << 30U : 0;
}

/// A pool is a file, and the kernel kills a process that makes one longer than its limit.
std::size_t allowed_pool_bytes() { return std::min<rlim_t>(chosen_pool_bytes(), limit_of(RLIMIT_FSIZE)); }

std::atomic_ref<int> in_use(std::byte* offset) { return std::atomic_ref(*reinterpret_cast<int*>(offset)); }

std::int64_t inode_of(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 ? static_cast<std::int64_t>(status.st_ino) : -1;
}

std::shared_ptr<std::byte> map_pool(int file, std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(memory), [bytes](std::byte* first) { munmap(first, bytes); }};
}

struct PoolHandle {
  std::int64_t process = 0;
  std::int64_t file = -1;
  std::int64_t inode = -1;  ///< detects a wrong file, as when containers have separate process ids
};

std::shared_ptr<std::byte> open_pool(const PoolHandle& handle) {
  const std::string path = fmt::format("/proc/{}/fd/{}", handle.process, handle.file);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || static_cast<std::int64_t>(status.st_ino) != handle.inode) return nullptr;
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  std::shared_ptr<std::byte> pool = map_pool(file, status.st_size);
  close(file);
  return pool;
}

}  // namespace

SharedBufferPool::SharedBufferPool(open_mpi::Handle host, const std::vector<int>& ranks, int world_size)
    : pool_bytes_(allowed_pool_bytes()), by_rank_(world_size) {
  // Not an MPI window, which takes its whole size from /dev/shm: a container has only 64 MiB there.
  const int file = memfd_create("shardlab-buffer-pool", MFD_CLOEXEC);
  if (ftruncate(file, static_cast<off_t>(pool_bytes_)) == 0) own_ = map_pool(file, pool_bytes_);
  const PoolHandle own{getpid(), file, own_ ? inode_of(file) : -1};
  std::vector<PoolHandle> handles(ranks.size());
  const open_mpi::Library& mpi = open_mpi::library();
  mpi.allgather(&own, sizeof(own), mpi.byte, handles.data(), sizeof(own), mpi.byte, host);

  int own_index = 0;
  mpi.comm_rank(host, &own_index);
  int maps_all = 1;
  for (int index = 0; index < std::ssize(ranks); ++index) {
    by_rank_[ranks[index]] = index == own_index ? own_ : open_pool(handles[index]);
    if (!by_rank_[ranks[index]]) maps_all = 0;
  }
  int all_are_mapped = 0;
  mpi.allreduce(&maps_all, &all_are_mapped, 1, mpi.integer, mpi.min, host);
  close(file);
  if (all_are_mapped == 0) by_rank_.assign(world_size, nullptr);
}

std::optional<std::size_t> SharedBufferPool::put(int reader, std::span<const std::byte> bytes) {
  if (!by_rank_[reader] || bytes.size() < kMinBytes) return std::nullopt;
  const std::optional<std::size_t> offset = reserve(bytes.size());
  if (offset) std::memcpy(own_.get() + *offset + kHeaderBytes, bytes.data(), bytes.size());
  return offset;
}

/// First fit, since the lowest addresses are the likeliest to be in a cache.
std::optional<std::size_t> SharedBufferPool::reserve(std::size_t bytes) {
  const std::size_t length = kHeaderBytes + round_up(static_cast<int64_t>(bytes), kHeaderBytes);
  const std::lock_guard lock(mutex_);
  std::erase_if(ends_, [&](const auto& used) { return in_use(own_.get() + used.first).load() == 0; });
  std::size_t offset = 0;
  for (const auto& [first, end] : ends_) {
    if (offset + length <= first) break;
    offset = end;
  }
  if (offset + length > pool_bytes_) return std::nullopt;
  ends_[offset] = offset + length;
  in_use(own_.get() + offset) = 1;
  return offset;
}

ReceivedMessage SharedBufferPool::view(int sender, std::size_t offset, std::size_t bytes) const {
  const std::shared_ptr<std::byte>& pool = by_rank_[sender];
  std::byte* header = pool.get() + offset;
  return {std::shared_ptr<void>(header, [pool, header](void*) { in_use(header) = 0; }), {header + kHeaderBytes, bytes}};
}

}  // namespace shardlab
