#pragma once

#include <filesystem>

#include "app/cli/command.h"

namespace shardlab::cli {

/// A file that an option names.
class OutputFile {
 public:
  /// Nothing if the option is not given. Throws InputError unless the file can be written, and is neither one of the
  /// command's inputs nor another of its outputs, so that a mistake shows before the work and not after it.
  static std::optional<OutputFile> of(const Arguments& arguments, const std::string& option);

  /// Leaves either the whole text or what was there before.
  void replace(std::string_view text) const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  explicit OutputFile(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace shardlab::cli
