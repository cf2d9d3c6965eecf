#pragma once

#include <cstring>
#include <filesystem>
#include <memory>
#include <string_view>

#include "shardlab/errors.h"

namespace shardlab {

/// The file exists and cannot be mapped, so it is not known to be damaged.
class UnreadableFile : public InputError {
 public:
  UnreadableFile(const std::filesystem::path& path, std::string_view cause);
};

/// A file mapped read-only, so that the processes of a host share one copy and touch only what they read.
class MappedFile {
 public:
  /// Refuses a file that is missing, unreadable or empty.
  explicit MappedFile(const std::filesystem::path& path);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::shared_ptr<const void> mapping_;
  std::string_view bytes_;
};

/// A little-endian value at any alignment.
template <typename T>
T load_unaligned(const char* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

}  // namespace shardlab
