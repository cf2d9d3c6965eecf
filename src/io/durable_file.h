// Writes that survive a crash of the process or the host. Every failure throws std::system_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace shardlab::checkpoint {

class Descriptor {
 public:
  /// `flags` are those of open(2).
  Descriptor(const std::filesystem::path& path, int flags);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  /// How many bytes came; 0 at the end.
  [[nodiscard]] std::size_t read(std::span<char> room) const;
  /// False if the file ends before the room is full.
  [[nodiscard]] bool read_at(int64_t offset, std::span<char> room) const;
  void write(std::string_view bytes) const;
  void sync() const;
  /// False if another holds the lock. The kernel releases it however the process ends.
  [[nodiscard]] bool try_lock() const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

struct Checksum {
  int64_t bytes = 0;
  std::uint32_t crc32 = 0;  ///< as zlib computes it

  bool operator==(const Checksum&) const = default;
};

Checksum checksum_of(std::span<const std::string_view> pieces);
inline Checksum checksum_of(std::string_view bytes) { return checksum_of({&bytes, 1}); }

/// That of two runs of bytes, one after the other.
Checksum joined(const Checksum& first, const Checksum& second);

/// Creates the file, which must not exist, and returns once it is on the disk. A failure leaves no file.
Checksum write_durably(const std::filesystem::path& path, std::span<const std::string_view> pieces);
inline Checksum write_durably(const std::filesystem::path& path, std::string_view bytes) {
  return write_durably(path, {&bytes, 1});
}

/// Puts the folder's list of names on the disk.
void sync_folder(const std::filesystem::path& folder);

/// A path in `folder` that starts with `prefix`, and that no other process will choose.
std::filesystem::path unique_path(const std::filesystem::path& folder, std::string_view prefix);

}  // namespace shardlab::checkpoint
