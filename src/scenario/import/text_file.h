#pragma once

#include <filesystem>
#include <string>

namespace shardlab::import {

/// The first 4 MiB, with Unix line ends and no byte order mark. A log's arguments are at its top. Throws InputError.
std::string read_text(const std::filesystem::path& file);

}  // namespace shardlab::import
