#include "app/cli/support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

#include <fmt/core.h>
#include "app/report/json/json.h"
#include "io/durable_file.h"
#include "training/run/compiled_job.h"

namespace shardlab::cli {
namespace {

namespace fs = std::filesystem;

void require_writable(const Value& given, const fs::path& path, bool is_device) {
  if (fs::is_directory(path) || !path.has_filename()) given.reject("it is a folder; name a file");
  if (!fs::is_directory(path.parent_path())) given.reject("its folder does not exist");
  const auto is_writable = [](const fs::path& place) { return ::access(place.c_str(), W_OK) == 0; };
  if ((!is_device && !is_writable(path.parent_path())) || (fs::exists(path) && !is_writable(path))) {
    given.reject("it cannot be written: " + std::generic_category().message(errno));
  }
}

void require_no_other_output(const Arguments& arguments, const Value& given, const fs::path& path) {
  for (const char* other : {"report", "trace", "metrics", "export"}) {
    const std::optional<Value> named = arguments.option(other);
    if (named && named->origin != given.origin && is_same_place(named->scalar, path))
      given.reject(fmt::format("--{} names the same file", other));
  }
  if (const std::optional<Value> folder = arguments.option("export");
      folder && path.extension() == ".yaml" && is_same_place(folder->scalar, path.parent_path())) {
    given.reject("--export writes its scenarios there; choose another name");
  }
  std::error_code error;
  for (const char* stream : {"/dev/stdout", "/dev/stderr"}) {
    if (!given.scalar.starts_with("/dev/") && fs::equivalent(stream, path, error))
      given.reject("the command's own text is redirected to the same file");
  }
}

/// Called before anything is written, so that a private file is never open to others.
void copy_owner_and_mode(const fs::path& from, const fs::path& to) {
  struct stat old {};
  if (::stat(from.c_str(), &old) != 0) return;
  // Only root may give a file away, and others only to a group of their own.
  if (::chown(to.c_str(), old.st_uid, old.st_gid) != 0) std::ignore = ::chown(to.c_str(), ::geteuid(), old.st_gid);
  std::error_code has_no_modes;  // as FAT and some network shares have none
  fs::permissions(to, static_cast<fs::perms>(old.st_mode) & fs::perms::all, has_no_modes);
}

}  // namespace

Names inputs_of(const Arguments& arguments, const Scenario& scenario) {
  Names inputs = arguments.operands;
  for (const fs::path& path : {scenario.train.data, scenario.checkpoint.dir}) {
    if (!path.empty()) inputs.push_back(path);
  }
  return inputs;
}

std::optional<OutputFile> OutputFile::of(const Arguments& arguments, const std::string& option, const Names& inputs) {
  const std::optional<Value> given = arguments.option(option);
  if (!given) return std::nullopt;
  if (given->scalar.empty() || given->scalar.starts_with('-')) given->reject("expected a file's name");
  std::error_code error;
  const bool is_device = fs::is_other(given->scalar, error);
  const fs::path path = is_device ? fs::absolute(given->scalar) : resolved(given->scalar, error);
  if (error && !is_device) given->reject(error.message());
  require_writable(*given, path, is_device);
  if (!is_device) {
    if (const char* reason = why_not_to_write(path, inputs)) given->reject(reason);
    require_no_other_output(arguments, *given, path);
  }
  return OutputFile(*given, path);
}

void OutputFile::require_safe_to_write() const {
  if (fs::is_other(path_)) return;
  if (const char* reason = why_not_to_write(path_, {})) given_.reject(reason);
}

void OutputFile::replace(std::string_view text) const {
  if (fs::is_other(path_)) return checkpoint::Descriptor(path_, O_WRONLY).write(text);
  require_safe_to_write();
  const fs::path draft = checkpoint::unique_path(path_.parent_path(), ".shardlab-");
  try {
    const checkpoint::Descriptor file(draft, O_WRONLY | O_CREAT | O_EXCL);
    copy_owner_and_mode(path_, draft);
    file.write(text);
    file.sync();
    fs::rename(draft, path_);
  } catch (const std::system_error& error) {
    std::error_code already_gone;
    fs::remove(draft, already_gone);
    throw std::system_error(error.code(), "cannot write " + printable(path_.string()));
  }
}

ReportFiles::ReportFiles(const Arguments& arguments, const std::vector<std::string>& inputs,
                         const Processes& processes) {
  if (processes.rank() != 0) return;
  report_ = OutputFile::of(arguments, kReportOption.names, inputs);
  trace_ = OutputFile::of(arguments, kTraceOption.names, inputs);
}

void ReportFiles::write(const Scenario& scenario, const std::function<std::string(const StepPicture&)>& page,
                        const RunResult* run) const {
  if (!report_ && !trace_) return;
  const StepPicture picture = picture_step(scenario);
  if (report_) report_->replace(page(picture));
  if (trace_) trace_->replace(report::trace_json(scenario, picture, run));
}

}  // namespace shardlab::cli
