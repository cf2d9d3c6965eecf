// A leg is one invocation of a run: from its start or a checkpoint, to its end or a break.
#pragma once

#include <filesystem>
#include <map>

#include "collectives/transport/processes.h"
#include "tests/campaign/drawn_job.h"
#include "tests/campaign/storage_calls.h"

namespace shardlab::campaign {

/// What the campaign has done, by name.
using Tally = std::map<std::string, int64_t>;

/// What every seed is given.
struct Bench {
  Processes& processes;
  std::filesystem::path scratch;  ///< the same in every process
  Tally tally;

  /// In rank 0, while the others wait.
  void on_rank_zero(const std::function<void()>& work);
};

/// A property that does not hold.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Arguments>
void expect(bool holds, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  if (!holds) throw Violation(fmt::format(message, std::forward<Arguments>(arguments)...));
}

/// A finished attempt at a step, or an event, with every figure to the last bit.
struct Line {
  int step = 0;
  std::string kind;  ///< "step", or the event's
  std::string text;

  bool operator==(const Line&) const = default;
  [[nodiscard]] std::string shown() const { return fmt::format("{} {}: {}", step, kind, text); }
};

struct Leg {
  std::vector<Line> lines;  ///< without what only tells of the leg's own start and stop
  Names notes;
  std::string status;  ///< a RunStatus's name, or `crashed`, or `error`
  std::string error;
  std::string digest;
  int resumed_step = 0;
  bool was_stopped = false;
  int saved_step = 0;                ///< of the last checkpoint that it saved, or 0
  std::size_t lines_when_saved = 0;  ///< how many there were then

  [[nodiscard]] bool has_line(std::string_view kind) const { return std::ranges::count(lines, kind, &Line::kind) > 0; }
  [[nodiscard]] bool has_note(std::string_view part) const;
};

struct LegOptions {
  std::filesystem::path dir;  ///< empty for none
  bool resume = false;
  bool on_every_rank = false;  ///< otherwise rank 0 runs it alone
  int stop_after_steps = 0;
  std::size_t crash_after_lines = 0;  ///< it ends there with no last checkpoint
  bool is_observed = false;           ///< as by the monitor
  /// Makes a watch that lasts while the leg uses its directory, or none. With it, a clear error is an outcome.
  std::function<std::shared_ptr<StorageWatch>()> watch;
};

/// Every process calls it, and gets the same leg. Throws Violation for an internal error, or if ranks disagree.
Leg run_leg(Bench& bench, const Settings& job, const LegOptions& options);

}  // namespace shardlab::campaign
