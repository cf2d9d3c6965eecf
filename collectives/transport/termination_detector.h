// Finds the end of a run across processes by Mattern's four-counter method ("Algorithms for distributed termination
// detection", 1987). In a wave, each process reports how many messages it has sent and received, at a moment when none
// of its cards can run. If two waves in a row give the same totals, with as many received as sent, then nothing ran
// and nothing was in flight between them, and so nothing ever will. No answer depends on how long anything took.
#pragma once

#include <cstdint>
#include <optional>

#include "collectives/transport/process_all_gather.h"

namespace shardlab {

struct RunCounters {
  std::int64_t sent = 0;
  std::int64_t received = 0;
  std::int64_t unfinished_cards = 0;
  bool operator==(const RunCounters&) const = default;
};

enum class RunEnd : std::uint8_t { not_yet, all_finished, hung };

class TerminationDetector {
 public:
  explicit TerminationDetector(MpiTransport& mpi) : mpi_(&mpi) {}

  /// Joins the next wave, unless the last is still under way. Call it only while no local card can run.
  void report_idle(const RunCounters& own);

  RunEnd poll();

 private:
  MpiTransport* mpi_;
  std::optional<ProcessAllGather> wave_;
  std::optional<RunCounters> last_total_;
};

}  // namespace shardlab
