// The files that this process has read, so that no output takes the place of one. Any thread may call.
#pragma once

#include <filesystem>
#include <vector>

namespace shardlab {

/// Every reader of the user's files calls it.
void record_read(const std::filesystem::path& file);

/// Absolute, with links as they were named.
std::vector<std::filesystem::path> files_read();

/// Under this name or any other: through a symbolic link, or as a hard link.
bool was_read(const std::filesystem::path& file);

}  // namespace shardlab
