#pragma once

#include <filesystem>
#include <functional>

#include "app/cli/support/command.h"
#include "scenario/scenario.h"
#include "training/predict/picture/step_picture.h"

namespace shardlab::cli {

/// Absolute and through every link, even one to a file that is still to be made.
std::filesystem::path resolved(const std::filesystem::path& name, std::error_code& error);

/// Whether a write to one would change or replace the other. Neither need exist.
bool is_same_place(const std::filesystem::path& one, const std::filesystem::path& other);

/// Null if the resolved `path` is safe to write. The files read so far are protected, and so are `inputs`.
const char* why_not_to_write(const std::filesystem::path& path, const std::vector<std::string>& inputs);

/// The operands, and the paths that a job opens only once it runs. files_read() has the rest of its inputs.
std::vector<std::string> inputs_of(const Arguments& arguments, const Scenario& scenario);

/// A file that an option names.
class OutputFile {
 public:
  /// Nothing if the option is not given. Throws InputError unless the file can be written, and is none of the job's
  /// files, of `inputs`, or of the command's other outputs, so that a mistake shows before the work and not after it.
  static std::optional<OutputFile> of(const Arguments& arguments, const std::string& option,
                                      const std::vector<std::string>& inputs);

  /// Throws InputError if the job has read the file since it was checked.
  void require_safe_to_write() const;

  /// Leaves either the whole text or what was there before. A file that is replaced keeps its mode.
  void replace(std::string_view text) const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  OutputFile(Value given, std::filesystem::path path) : given_(std::move(given)), path_(std::move(path)) {}

  Value given_;
  std::filesystem::path path_;
};

inline const Option kReportOption = {"report", "FILE.html", "write a page of charts that works offline"};
inline const Option kTraceOption = {"trace", "FILE.json", "write a step's trace, for Perfetto or MindStudio Insight"};

/// --report and --trace, which several commands have.
class ReportFiles {
 public:
  /// Only rank 0 writes, and so only it checks that it can.
  ReportFiles(const Arguments& arguments, const std::vector<std::string>& inputs, const Processes& processes);

  /// Does nothing where neither was asked for.
  void write(const Scenario& scenario, const std::function<std::string(const StepPicture&)>& page,
             const RunResult* run = nullptr) const;

 private:
  std::optional<OutputFile> report_;
  std::optional<OutputFile> trace_;
};

}  // namespace shardlab::cli
