#pragma once

#include <filesystem>
#include <string>

namespace shardlab::import {

/// The first 4 MiB, with Unix line ends and no byte order mark. A log's arguments are at its top. Throws InputError.
std::string read_text(const std::filesystem::path& file);

/// Refuses a file that is longer than that, since the rest of a script could change its meaning.
void require_read_whole(const std::filesystem::path& file);

}  // namespace shardlab::import
