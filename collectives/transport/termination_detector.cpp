#include "collectives/transport/termination_detector.h"

#include <cstring>
#include <utility>

namespace shardlab {

void TerminationDetector::report_idle(const RunCounters& own) {
  if (!wave_) wave_.emplace(*mpi_, std::string(reinterpret_cast<const char*>(&own), sizeof(own)));
}

RunEnd TerminationDetector::poll() {
  if (!wave_) return RunEnd::not_yet;
  const std::optional<std::vector<std::string>> reports = wave_->try_finish();
  if (!reports) return RunEnd::not_yet;
  wave_.reset();
  mpi_->wake();  // to join the next wave without a sleep
  RunCounters total;
  for (const std::string& report : *reports) {
    RunCounters counters;
    std::memcpy(&counters, report.data(), sizeof(counters));
    total.sent += counters.sent;
    total.received += counters.received;
    total.unfinished_cards += counters.unfinished_cards;
  }
  const bool repeated = std::exchange(last_total_, total) == total;
  if (total.sent != total.received) return RunEnd::not_yet;
  // A finished card never sends again, so that case needs no second wave.
  if (total.unfinished_cards == 0) return RunEnd::all_finished;
  return repeated ? RunEnd::hung : RunEnd::not_yet;
}

}  // namespace shardlab
