#include "app/cli/support/run_display.h"

#include <utility>

#include "app/cli/support/console.h"
#include "core/errors.h"
#include "training/resilience/detectors/card_readings.h"

namespace shardlab::cli {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

RunDisplay::RunDisplay(const Scenario& scenario, std::FILE* stream, LogFormat format)
    : scenario_(&scenario), stream_(stream), on_terminal_(is_terminal(stream)) {
  if (format == LogFormat::megatron) megatron_.emplace(std::chrono::system_clock::now());
}

RunDisplay::~RunDisplay() {
  if (!bar_shown_) return;
  // An error message is about to take the bar's line.
  std::fputs(kEraseLine, stream_);
  std::fflush(stream_);
}

void RunDisplay::start(const Estimate& estimate, const std::optional<Miniature>& miniature) {
  text_.emplace(*scenario_, estimate, miniature);
  print_above_bar(text_->header());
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
  print_above_bar(text_->summary(result, {processes, elapsed_s()}));
}

void RunDisplay::print_above_bar(const std::string& text) {
  const int steps = scenario_->train.steps;
  std::string output = (bar_shown_ ? kEraseLine : "") + text;
  bar_shown_ = on_terminal_ && steps_done_ < steps;
  if (bar_shown_) output += report::progress_bar(steps_done_, steps, steps_run_, elapsed_s());
  print(output, stream_);
}

}  // namespace shardlab::cli
