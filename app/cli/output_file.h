#pragma once

#include <filesystem>

#include "app/cli/command.h"
#include "scenario/scenario.h"

namespace shardlab::cli {

/// The files that a job was loaded from, and those that its keys name.
std::vector<std::string> inputs_of(const Arguments& arguments, const Scenario& scenario);

/// A file that an option names.
class OutputFile {
 public:
  /// Nothing if the option is not given. Throws InputError unless the file can be written, and is neither one of
  /// `inputs` nor another of the command's outputs, so that a mistake shows before the work and not after it.
  static std::optional<OutputFile> of(const Arguments& arguments, const std::string& option,
                                      const std::vector<std::string>& inputs);

  /// Leaves either the whole text or what was there before.
  void replace(std::string_view text) const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  explicit OutputFile(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace shardlab::cli
