// The files that this process has read, so that no output overwrites one. Thread-safe.
#pragma once

#include <filesystem>
#include <vector>

namespace shardlab {

/// Every reader of the user's files calls it.
void record_read(const std::filesystem::path& file);

/// Absolute paths, with symbolic links unresolved.
std::vector<std::filesystem::path> files_read();

/// True also if the file was read through a symbolic link or a hard link.
bool was_read(const std::filesystem::path& file);

}  // namespace shardlab
