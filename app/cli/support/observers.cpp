#include "app/cli/support/observers.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <fstream>
#include <utility>

#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "core/errors.h"

namespace shardlab::cli {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

std::optional<report::MegatronLog> megatron_log_of(const Arguments& arguments) {
  const std::optional<Value> name = arguments.option("log-format");
  const std::size_t format = name ? name->choice({"table", "megatron", "megatron-timers"}) : 0;
  if (format == 0) return std::nullopt;
  return report::MegatronLog(std::chrono::system_clock::now(), format == 2);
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

RunDisplay::RunDisplay(const Scenario& scenario, std::FILE* stream, std::optional<report::MegatronLog> megatron,
                       report::Verbosity verbosity)
    : scenario_(&scenario),
      stream_(stream),
      verbosity_(verbosity),
      on_terminal_(is_terminal(stream)),
      megatron_(megatron) {}

RunDisplay::~RunDisplay() {
  if (!bar_shown_) return;
  // An error message is about to take the bar's line.
  std::fputs(kEraseLine, stream_);
  std::fflush(stream_);
}

void RunDisplay::start(const Estimate& estimate, const std::optional<Miniature>& miniature) {
  text_.emplace(*scenario_, estimate, miniature);
  print_above_bar(text_->header(verbosity_));
}

std::string RunDisplay::titles() { return std::exchange(titles_shown_, true) ? "" : text_.value().column_titles(); }

void RunDisplay::step(const StepRecord& record) {
  steps_done_ = record.step;
  ++steps_run_;
  print_above_bar(titles() + text_.value().step_line(record));
}

void RunDisplay::event(const Event& event) {
  // A job that cannot be set up has no table of steps, and the summary says why.
  if (event.kind == "out_of_memory" && !titles_shown_ && !scenario_->recovery.has_policies()) return;
  if (event.kind == "resumed") steps_done_ = event.step;
  print_above_bar(titles() + text_.value().event_line(event));
}

void RunDisplay::attempt(const ObservedAttempt& attempt) {
  if (attempt.record != nullptr) {
    steps_done_ = attempt.step;
    ++steps_run_;
  }
  std::string text = megatron_.value().lines(attempt);
  for (const Event& event : attempt.events) text += text_.value().event_line(event);
  print_above_bar(text);
}

void RunDisplay::finish(const RunResult& result, int processes) {
  ensure(text_.has_value(), "the run ended without having started");
  steps_done_ = scenario_->train.steps;
  print_above_bar(text_->summary(result, processes, elapsed_s()));
}

void RunDisplay::print_above_bar(const std::string& text) {
  const int steps = scenario_->train.steps;
  std::string output = (bar_shown_ ? kEraseLine : "") + text;
  bar_shown_ = on_terminal_ && steps_done_ < steps;
  if (bar_shown_) output += report::progress_bar(steps_done_, steps, steps_run_, elapsed_s());
  print(output, stream_);
}

Observers::Observers(const Arguments& arguments, const Job& job)
    : display_(job.scenario(), arguments.has("json") ? stderr : stdout, megatron_log_of(arguments),
               verbosity_of(arguments)),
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
