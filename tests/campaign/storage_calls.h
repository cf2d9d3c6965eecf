// Stands in for the C library's calls on files, in the program that links it, to count them and to make one go wrong.
// The product has no hook for this. No test here loses power, so fsync returns at once.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardlab::campaign {

enum class StorageFault : std::uint8_t {
  failed_call,  ///< with an I/O error
  outage,       ///< so does every later call, which leaves the files as a kill would
  full_disk,    ///< the write gets half way, and nothing more finds room
  short_count,  ///< a read or a write does half, and says so
  short_write,  ///< a write stores half, and says that it stored all
  flipped_bit,  ///< in what is read or written
};

inline constexpr std::array<std::string_view, 6> kStorageFaultNames = {"failed_call", "outage",      "full_disk",
                                                                       "short_count", "short_write", "flipped_bit"};

struct StorageCall {
  enum class Kind : std::uint8_t { read, write, create, other };

  std::string_view function;
  Kind kind = Kind::other;
  std::string file;  ///< its path within the folder that is watched

  [[nodiscard]] bool can_suffer(StorageFault fault) const;
};

struct PlannedFault {
  StorageFault fault = StorageFault::failed_call;
  std::size_t call = 0;   ///< counted from 0
  std::uint64_t bit = 0;  ///< which to flip, modulo those of the call
};

/// While it lives, it sees this thread's calls on the folder and on all that is in it.
struct StorageWatch {
  explicit StorageWatch(const std::filesystem::path& watched, std::optional<PlannedFault> fault = std::nullopt);
  ~StorageWatch();
  StorageWatch(const StorageWatch&) = delete;
  StorageWatch& operator=(const StorageWatch&) = delete;

  std::string folder;
  std::optional<PlannedFault> planned;
  std::vector<StorageCall> calls;
  std::map<std::string, std::int64_t> bytes_read;  ///< by file
};

}  // namespace shardlab::campaign
