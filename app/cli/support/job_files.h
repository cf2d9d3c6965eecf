// Which paths belong to a job, so that no output overwrites them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace shardlab::cli {

/// Absolute and through every link, even one to a file that is still to be made.
std::filesystem::path resolved(const std::filesystem::path& name, std::error_code& error);

/// Whether a write to one would change or replace the other. Neither need exist.
bool is_same_place(const std::filesystem::path& one, const std::filesystem::path& other);

/// Null if the resolved `path` is safe to write. The files read so far are protected, and so are `inputs`.
const char* why_not_to_write(const std::filesystem::path& path, const std::vector<std::string>& inputs);

}  // namespace shardlab::cli
