// Which places on the disk are a job's, and so no place for an output.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace shardlab::cli {

/// Absolute and through every link, even one to a file that is still to be made.
std::filesystem::path resolved(const std::filesystem::path& name, std::error_code& error);

/// Whether a write to one would change or replace the other. Neither need exist.
bool is_same_place(const std::filesystem::path& one, const std::filesystem::path& other);

/// What a file written at the resolved `path` would harm, or nothing. Beside the files read so far, `inputs` are kept
/// safe.
const char* harm_of_writing(const std::filesystem::path& path, const std::vector<std::string>& inputs);

}  // namespace shardlab::cli
