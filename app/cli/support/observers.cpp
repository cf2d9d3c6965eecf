#include "app/cli/support/observers.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <fstream>

#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"

namespace shardlab::cli {
namespace {

LogFormat log_format_of(const Arguments& arguments) {
  const std::optional<Value> name = arguments.option("log-format");
  return name ? static_cast<LogFormat>(name->choice({"table", "megatron"})) : LogFormat::table;
}

report::MetricsFormat metrics_format_of(const Value& name) {
  const std::string extension = boost::to_lower_copy(std::filesystem::path(name.scalar).extension().string());
  if (extension == ".csv") return report::MetricsFormat::csv;
  if (extension != ".jsonl" && extension != ".ndjson" && extension != ".json" && !extension.empty()) {
    name.reject("end the name in .jsonl for JSON Lines, or in .csv");
  }
  return report::MetricsFormat::json_lines;
}

/// The file's last line, if it has no line end.
std::string unfinished_line_of(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string line;
  while (std::getline(stream, line)) {
    if (stream.eof()) return line;
  }
  return "";
}

}  // namespace

Observers::Observers(const Arguments& arguments, const Job& job)
    : display_(job.scenario(), arguments.has("json") ? stderr : stdout, log_format_of(arguments)),
      resumes_(arguments.has("resume")),
      metrics_file_(OutputFile::of(arguments, "metrics", inputs_of(arguments, job.scenario()))) {
  if (metrics_file_) metrics_format_ = metrics_format_of(*arguments.option("metrics"));
  if (const std::optional<Value> port = arguments.option("monitor")) {
    monitor_.emplace(monitor::Endpoint::parse(port->scalar, "--monitor"), job);
    print(fmt::format("Monitor: http://{0}/ has the report, /metrics and /status; try `shardlab smi {0}`\n",
                      monitor_->endpoint().text()),
          stderr);
  }
}

void Observers::attach(RunOptions& options) {
  options.on_start = std::bind_front(&Observers::on_start, this);
  if (!display_.needs_attempts()) {
    options.on_step = std::bind_front(&RunDisplay::step, &display_);
    options.on_event = std::bind_front(&RunDisplay::event, &display_);
  }
  if (display_.needs_attempts() || monitor_ || metrics_file_)
    options.on_attempt = std::bind_front(&Observers::on_attempt, this);
}

void Observers::on_start(const Estimate& estimate, const std::optional<Miniature>& miniature) {
  is_miniature_ = miniature.has_value();
  // Not before now, since a run that is refused must leave an earlier one's file alone.
  if (metrics_file_) open_metrics(*metrics_file_);
  if (monitor_) monitor_->on_start(miniature);
  display_.start(estimate, miniature);
}

void Observers::open_metrics(const OutputFile& file) {
  namespace fs = std::filesystem;
  file.require_safe_to_write();
  const fs::path& path = file.path();
  const bool continues = resumes_ && fs::is_regular_file(path);
  metrics_.emplace(path, O_WRONLY | O_CREAT | (continues ? O_APPEND : O_TRUNC));
  // A full disk or a kill leaves half a line, which would spoil the next.
  if (const std::string last = continues ? unfinished_line_of(path) : ""; !last.empty()) {
    if (report::is_whole_metrics_line(metrics_format_, last)) {
      metrics_->write("\n");
    } else {
      fs::resize_file(path, fs::file_size(path) - last.size());
    }
  }
  if (!continues || fs::is_empty(path)) metrics_->write(report::metrics_header(metrics_format_));
}

void Observers::on_attempt(const ObservedAttempt& attempt) {
  if (monitor_) monitor_->on_attempt(attempt);
  if (metrics_) metrics_->write(report::metrics_line(metrics_format_, attempt, is_miniature_));
  if (display_.needs_attempts()) display_.attempt(attempt);
}

}  // namespace shardlab::cli
