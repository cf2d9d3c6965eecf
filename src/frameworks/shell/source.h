// The files that a script reads with `source`. A path may hold unknowns.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace shardlab::import {

/// Whether it only sets up a toolkit or a Python environment, as CANN's set_env.sh does, and so decides no setting.
bool is_toolkit_file(const std::string& path);

/// The file to read: beside the script, or else from the working directory. A toolkit's is never read.
std::optional<std::filesystem::path> sourced_file(const std::string& path, const std::filesystem::path& script);

/// For a message.
std::string shown_path(const std::string& path);

}  // namespace shardlab::import
