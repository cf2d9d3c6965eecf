#include "io/durable_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

#include <random>

namespace shardlab::checkpoint {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_errno(const char* action, const fs::path& path) {
  throw fs::filesystem_error(action, path, {errno, std::generic_category()});
}

}  // namespace

Descriptor::Descriptor(const fs::path& path, int flags)
    : path_(path), descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) throw_errno("cannot open", path_);
}

Descriptor::~Descriptor() { ::close(descriptor_); }

std::size_t Descriptor::read(std::span<char> room) const {
  while (true) {
    const ssize_t count = ::read(descriptor_, room.data(), room.size());
    if (count >= 0) return count;
    if (errno != EINTR) throw_errno("cannot read", path_);
  }
}

bool Descriptor::read_at(int64_t offset, std::span<char> room) const {
  while (!room.empty()) {
    const ssize_t count = ::pread(descriptor_, room.data(), room.size(), offset);
    if (count == 0) return false;
    if (count < 0 && errno != EINTR) throw_errno("cannot read", path_);
    if (count < 0) continue;
    room = room.subspan(count);
    offset += count;
  }
  return true;
}

void Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_errno("cannot write", path_);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void Descriptor::sync() const {
  if (::fsync(descriptor_) != 0) throw_errno("cannot flush", path_);
}

bool Descriptor::try_lock() const {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) throw_errno("cannot lock", path_);
  return false;
}

Checksum checksum_of(std::span<const std::string_view> pieces) {
  Checksum sum;
  for (const std::string_view piece : pieces) {
    if (piece.empty()) continue;  // zlib takes a null pointer as a request for the first value
    sum.crc32 = crc32_z(sum.crc32, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
    sum.bytes += std::ssize(piece);
  }
  return sum;
}

Checksum joined(const Checksum& first, const Checksum& second) {
  return {first.bytes + second.bytes,
          static_cast<std::uint32_t>(crc32_combine(first.crc32, second.crc32, second.bytes))};
}

Checksum write_durably(const fs::path& path, std::span<const std::string_view> pieces) {
  const Descriptor file(path, O_WRONLY | O_CREAT | O_EXCL);
  try {
    for (const std::string_view piece : pieces) file.write(piece);
    file.sync();
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(path, ignored);
    throw;
  }
  return checksum_of(pieces);
}

void sync_folder(const fs::path& folder) { Descriptor(folder, O_RDONLY | O_DIRECTORY).sync(); }

fs::path unique_path(const fs::path& folder, std::string_view prefix) {
  std::random_device random;
  return folder / fmt::format("{}{:08x}{:08x}", prefix, random(), random());
}

}  // namespace shardlab::checkpoint
