// Lets emitted text be imported as if it had been saved, so that its relative paths resolve from where it will be.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace shardlab::import {

/// While it exists, this thread's importer reads each text in place of its file, which need not exist.
class FileOverlay {
 public:
  explicit FileOverlay(const std::map<std::string, std::string>& by_file);
  FileOverlay(const FileOverlay&) = delete;
  FileOverlay& operator=(const FileOverlay&) = delete;
  ~FileOverlay();
};

bool has_overlay(const std::filesystem::path& file);
/// The text that replaces the file, or else the file's own, as read_text gives it.
std::string read_job_text(const std::filesystem::path& file);

}  // namespace shardlab::import
