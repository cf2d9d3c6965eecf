#include "app/cli/run_display.h"

#include <utility>

#include "app/cli/console.h"
#include "core/errors.h"

namespace shardlab::cli {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

RunDisplay::RunDisplay(const Scenario& scenario, std::FILE* stream)
    : scenario_(&scenario), stream_(stream), on_terminal_(is_terminal(stream)) {}

RunDisplay::~RunDisplay() {
  if (!bar_shown_) return;
  // An error message is about to take the bar's line.
  std::fputs(kEraseLine, stream_);
  std::fflush(stream_);
}

void RunDisplay::start(const Estimate& estimate, const std::optional<Miniature>& miniature) {
  text_.emplace(*scenario_, estimate, miniature);
  print_above_bar(text_->header(), 0);
}

void RunDisplay::step(const StepRecord& record) {
  const std::string titles = std::exchange(titles_shown_, true) ? "" : text_.value().column_titles();
  print_above_bar(titles + text_->step_line(record), record.step);
}

void RunDisplay::finish(const RunResult& result, int processes) {
  ensure(text_.has_value(), "the run ended without having started");
  print_above_bar(text_->summary(result, {processes, elapsed_s()}), scenario_->train.steps);
}

void RunDisplay::print_above_bar(const std::string& text, int steps_done) {
  const int steps = scenario_->train.steps;
  std::string output = (bar_shown_ ? kEraseLine : "") + text;
  bar_shown_ = on_terminal_ && steps_done < steps;
  if (bar_shown_) output += report::progress_bar(steps_done, steps, elapsed_s());
  print(output, stream_);
}

}  // namespace shardlab::cli
