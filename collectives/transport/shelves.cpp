#include "collectives/transport/shelves.h"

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

/// A place starts with a cache line that says whether it is in use.
constexpr std::size_t kLabelBytes = 64;

rlim_t limit_of(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

/// Only the pages that are used take memory, but all would count against a limit on the address space.
std::size_t chosen_shelf_bytes() {
  if (const char* mebibytes = std::getenv("SHARDLAB_SHELF_MIB")) {
    std::uint16_t count = 0;
    const char* end = mebibytes + std::strlen(mebibytes);
    const auto [rest, error] = std::from_chars(mebibytes, end, count);
    if (error != std::errc() || rest != end) refuse("SHARDLAB_SHELF_MIB must be a whole number from 0 to 65535");
    return std::size_t{count} << 20U;
  }
  return limit_of(RLIMIT_AS) == RLIM_INFINITY ? std::size_t{1} << 30U : 0;
}

/// A shelf is a file, and the kernel kills a process that makes one longer than its limit.
std::size_t allowed_shelf_bytes() { return std::min<rlim_t>(chosen_shelf_bytes(), limit_of(RLIMIT_FSIZE)); }

std::atomic_ref<int> in_use(std::byte* place) { return std::atomic_ref(*reinterpret_cast<int*>(place)); }

std::int64_t inode_of(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 ? static_cast<std::int64_t>(status.st_ino) : -1;
}

std::shared_ptr<std::byte> map_shelf(int file, std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(memory), [bytes](std::byte* first) { munmap(first, bytes); }};
}

struct Address {
  std::int64_t process = 0;
  std::int64_t file = -1;
  std::int64_t inode = -1;  ///< tells the shelf from another file, where processes are numbered apart in containers
};

std::shared_ptr<std::byte> open_shelf(const Address& address) {
  const std::string path = fmt::format("/proc/{}/fd/{}", address.process, address.file);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || static_cast<std::int64_t>(status.st_ino) != address.inode) return nullptr;
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  std::shared_ptr<std::byte> shelf = map_shelf(file, status.st_size);
  close(file);
  return shelf;
}

}  // namespace

Shelves::Shelves(MPI_Comm host, const std::vector<int>& ranks, int everyone)
    : shelf_bytes_(allowed_shelf_bytes()), by_rank_(everyone) {
  // Not an MPI window, which takes its whole size from /dev/shm: a container has only 64 MiB there.
  const int file = memfd_create("shardlab-shelf", MFD_CLOEXEC);
  if (ftruncate(file, static_cast<off_t>(shelf_bytes_)) == 0) own_ = map_shelf(file, shelf_bytes_);
  const Address own{getpid(), file, own_ ? inode_of(file) : -1};
  std::vector<Address> addresses(ranks.size());
  MPI_Allgather(&own, sizeof(own), MPI_BYTE, addresses.data(), sizeof(own), MPI_BYTE, host);

  int own_index = 0;
  MPI_Comm_rank(host, &own_index);
  int all_are_seen = 1;
  for (int index = 0; index < std::ssize(ranks); ++index) {
    by_rank_[ranks[index]] = index == own_index ? own_ : open_shelf(addresses[index]);
    if (!by_rank_[ranks[index]]) all_are_seen = 0;
  }
  MPI_Allreduce(MPI_IN_PLACE, &all_are_seen, 1, MPI_INT, MPI_MIN, host);
  close(file);
  if (all_are_seen == 0) by_rank_.assign(everyone, nullptr);
}

std::optional<std::size_t> Shelves::put(int reader, std::span<const std::byte> bytes) {
  if (!by_rank_[reader] || bytes.size() < kShortestBytes) return std::nullopt;
  const std::optional<std::size_t> place = reserve(bytes.size());
  if (place) std::memcpy(own_.get() + *place + kLabelBytes, bytes.data(), bytes.size());
  return place;
}

/// The lowest gap, which is the likeliest to be in a cache.
std::optional<std::size_t> Shelves::reserve(std::size_t bytes) {
  const std::size_t length = kLabelBytes + round_up(static_cast<int64_t>(bytes), kLabelBytes);
  const std::lock_guard lock(mutex_);
  std::erase_if(ends_, [&](const auto& used) { return in_use(own_.get() + used.first).load() == 0; });
  std::size_t place = 0;
  for (const auto& [first, end] : ends_) {
    if (place + length <= first) break;
    place = end;
  }
  if (place + length > shelf_bytes_) return std::nullopt;
  ends_[place] = place + length;
  in_use(own_.get() + place) = 1;
  return place;
}

Parcel Shelves::collect(int sender, std::size_t place, std::size_t bytes) const {
  const std::shared_ptr<std::byte>& shelf = by_rank_[sender];
  std::byte* label = shelf.get() + place;
  return {std::shared_ptr<void>(label, [shelf, label](void*) { in_use(label) = 0; }), {label + kLabelBytes, bytes}};
}

}  // namespace shardlab
