#include "tests/campaign/storage_calls.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace shardlab::campaign {
namespace {

using Kind = StorageCall::Kind;

thread_local StorageWatch* active_watch = nullptr;

std::string path_of(int descriptor) {
  std::array<char, 4096> path{};
  const ssize_t size = readlink(("/proc/self/fd/" + std::to_string(descriptor)).c_str(), path.data(), path.size());
  return {path.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

/// What becomes of one call.
struct Fate {
  int error = 0;
  std::optional<StorageFault> fault;  ///< that changes its bytes
  std::string file;                   ///< empty if it is not watched
};

/// `path` is relative to the descriptor, or null for the descriptor's own file.
Fate fate_of(std::string_view function, Kind kind, int descriptor, const char* path) {
  if (active_watch == nullptr) return {};
  std::string whole = descriptor == AT_FDCWD ? "" : path_of(descriptor);
  if (path != nullptr) whole = path[0] == '/' ? path : whole + "/" + path;
  if (!whole.starts_with(active_watch->folder)) return {};
  Fate fate{.file = "." + whole.substr(active_watch->folder.size())};
  const std::size_t index = active_watch->calls.size();
  active_watch->calls.push_back({function, kind, fate.file});
  const std::optional<PlannedFault>& planned = active_watch->planned;
  if (!planned || index < planned->call || !active_watch->calls.back().can_suffer(planned->fault)) return fate;
  const bool is_first = index == planned->call;
  if (planned->fault == StorageFault::outage || (planned->fault == StorageFault::failed_call && is_first)) {
    fate.error = EIO;
  } else if (planned->fault == StorageFault::full_disk && (!is_first || kind != Kind::write)) {
    fate.error = ENOSPC;
  } else if (is_first) {
    fate.fault = planned->fault;
  }
  return fate;
}

template <typename Result, typename... Arguments>
Result call_real(const Fate& fate, const char* function, Arguments... arguments) {
  if (fate.error != 0) {
    errno = fate.error;
    return -1;
  }
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, function))(arguments...);
}

template <typename... Arguments>
int call_on_path(const char* function, Kind kind, const char* path, Arguments... arguments) {
  return call_real<int>(fate_of(function, kind, AT_FDCWD, path), function, path, arguments...);
}

void flip_bit(void* bytes, std::size_t count) {
  const std::uint64_t bit = active_watch->planned->bit % (8 * count);
  static_cast<unsigned char*>(bytes)[bit / 8] ^= 1U << (bit % 8);
}

template <typename... Offset>
ssize_t call_to_read(const char* function, int descriptor, void* room, std::size_t count, Offset... offset) {
  const Fate fate = fate_of(function, Kind::read, descriptor, nullptr);
  if (fate.fault == StorageFault::short_count) count = (count + 1) / 2;
  const auto done = call_real<ssize_t>(fate, function, descriptor, room, count, offset...);
  if (done <= 0 || fate.file.empty()) return done;
  active_watch->bytes_read[fate.file] += done;
  if (fate.fault == StorageFault::flipped_bit) flip_bit(room, done);
  return done;
}

Kind kind_of_open(int flags) { return (flags & O_CREAT) != 0 ? Kind::create : Kind::other; }

}  // namespace

bool StorageCall::can_suffer(StorageFault fault) const {
  switch (fault) {
    case StorageFault::failed_call:
    case StorageFault::outage: return true;
    case StorageFault::full_disk: return kind == Kind::write || kind == Kind::create;
    case StorageFault::short_write: return kind == Kind::write;
    case StorageFault::short_count:
    case StorageFault::flipped_bit: return kind == Kind::write || kind == Kind::read;
  }
  return false;
}

StorageWatch::StorageWatch(const std::filesystem::path& watched, std::optional<PlannedFault> fault)
    : folder(std::filesystem::weakly_canonical(watched)), planned(fault) {
  active_watch = this;
}

StorageWatch::~StorageWatch() { active_watch = nullptr; }

// Under names of their own, since the C library's headers may define the real ones inline.
#pragma GCC visibility push(default)
extern "C" {
int watched_open(const char* path, int flags, mode_t mode) asm("open");
int watched_openat(int folder, const char* path, int flags, mode_t mode) asm("openat");
ssize_t watched_read(int descriptor, void* room, std::size_t count) asm("read");
ssize_t watched_pread(int descriptor, void* room, std::size_t count, off_t offset) asm("pread");
ssize_t watched_write(int descriptor, const void* bytes, std::size_t count) asm("write");
int watched_fsync(int descriptor) asm("fsync");
int watched_flock(int descriptor, int operation) asm("flock");
int watched_rename(const char* from, const char* to) asm("rename");
int watched_mkdir(const char* path, mode_t mode) asm("mkdir");
int watched_remove(const char* path) asm("remove");
int watched_unlinkat(int folder, const char* path, int flags) asm("unlinkat");
int watched_stat(const char* path, void* status) asm("stat");
int watched_lstat(const char* path, void* status) asm("lstat");
}
#pragma GCC visibility pop

int watched_open(const char* path, int flags, mode_t mode) {
  return call_on_path("open", kind_of_open(flags), path, flags, mode);
}

int watched_openat(int folder, const char* path, int flags, mode_t mode) {
  return call_real<int>(fate_of("openat", kind_of_open(flags), folder, path), "openat", folder, path, flags, mode);
}

ssize_t watched_read(int descriptor, void* room, std::size_t count) {
  return call_to_read("read", descriptor, room, count);
}

ssize_t watched_pread(int descriptor, void* room, std::size_t count, off_t offset) {
  return call_to_read("pread", descriptor, room, count, offset);
}

ssize_t watched_write(int descriptor, const void* bytes, std::size_t count) {
  const Fate fate = fate_of("write", Kind::write, descriptor, nullptr);
  if (!fate.fault || count == 0) return call_real<ssize_t>(fate, "write", descriptor, bytes, count);
  std::string stored(static_cast<const char*>(bytes), count);
  if (fate.fault == StorageFault::flipped_bit) {
    flip_bit(stored.data(), count);
  } else {
    stored.resize(count / 2);
  }
  const auto done =
      call_real<ssize_t>(fate, "write", descriptor, static_cast<const void*>(stored.data()), stored.size());
  return fate.fault == StorageFault::short_write ? static_cast<ssize_t>(count) : done;
}

int watched_fsync(int descriptor) {
  const Fate fate = fate_of("fsync", Kind::create, descriptor, nullptr);
  if (fate.error != 0) errno = fate.error;
  return fate.error != 0 ? -1 : 0;
}

int watched_flock(int descriptor, int operation) {
  return call_real<int>(fate_of("flock", Kind::other, descriptor, nullptr), "flock", descriptor, operation);
}

int watched_rename(const char* from, const char* to) { return call_on_path("rename", Kind::create, from, to); }
int watched_mkdir(const char* path, mode_t mode) { return call_on_path("mkdir", Kind::create, path, mode); }
int watched_remove(const char* path) { return call_on_path("remove", Kind::other, path); }
int watched_stat(const char* path, void* status) { return call_on_path("stat", Kind::other, path, status); }
int watched_lstat(const char* path, void* status) { return call_on_path("lstat", Kind::other, path, status); }

int watched_unlinkat(int folder, const char* path, int flags) {
  return call_real<int>(fate_of("unlinkat", Kind::other, folder, path), "unlinkat", folder, path, flags);
}

}  // namespace shardlab::campaign
