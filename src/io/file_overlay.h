// Lets emitted text be imported as if it had been saved, so that its relative paths resolve from where it will be.
#pragma once

#include <filesystem>
#include <string>

namespace shardlab::import {

/// While it exists, this thread's importer reads `text` in place of the job or config in `file`, which need not exist.
class FileOverlay {
 public:
  FileOverlay(const std::filesystem::path& file, std::string_view text);
  FileOverlay(const FileOverlay&) = delete;
  FileOverlay& operator=(const FileOverlay&) = delete;
  ~FileOverlay();
};

bool has_overlay(const std::filesystem::path& file);
/// The text that replaces the file, or else the file's own, as read_text gives it.
std::string read_job_text(const std::filesystem::path& file);

}  // namespace shardlab::import
