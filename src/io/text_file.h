// Every reader of the user's text files goes through here. Each function throws InputError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/units.h"

namespace shardlab {

inline constexpr std::int64_t kHeadBytes = 4 * kMiB;

/// UTF-8 with Unix line ends, from UTF-8 or from the encoding that a byte order mark names. Invalid bytes become
/// U+FFFD.
std::string decode_text(std::string_view bytes);

/// The first kHeadBytes of the file, decoded. That is enough for a log of any length, whose arguments are at its top.
std::string read_text(const std::filesystem::path& file);
/// Refuses a launch script that read_text would cut short, since the rest could change its meaning.
void require_read_whole(const std::filesystem::path& file);

/// The whole file, decoded. A longer one is refused as over "the limit for `kind`".
std::string read_text(const std::filesystem::path& file, std::int64_t limit_bytes, std::string_view kind);

/// A UTF-8 file as it is stored, for an edit that keeps its line ends and its byte order mark.
std::string file_bytes(const std::filesystem::path& file);

}  // namespace shardlab
