#pragma once

#include <filesystem>

#include "app/cli/support/command.h"
#include "io/document.h"
#include "scenario/scenario.h"

namespace shardlab::cli {

/// The operands, and what a job opens only once it runs. All that it has read by now is on record already.
std::vector<std::string> inputs_of(const Arguments& arguments, const Scenario& scenario);

/// A file that an option names.
class OutputFile {
 public:
  /// Nothing if the option is not given. Throws InputError unless the file can be written, and is none of the job's
  /// files, of `inputs`, or of the command's other outputs, so that a mistake shows before the work and not after it.
  static std::optional<OutputFile> of(const Arguments& arguments, const std::string& option,
                                      const std::vector<std::string>& inputs);

  /// Throws InputError if the work has since come to read it.
  void require_harmless() const;

  /// Leaves either the whole text or what was there before. A file that is replaced keeps its mode.
  void replace(std::string_view text) const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  OutputFile(Value given, std::filesystem::path path) : given_(std::move(given)), path_(std::move(path)) {}

  Value given_;
  std::filesystem::path path_;
};

}  // namespace shardlab::cli
