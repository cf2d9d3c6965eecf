#include "collectives/transport/quiescence.h"

#include <cstring>
#include <utility>

namespace shardlab {
namespace {

Tally total_of(const std::vector<std::string>& reports) {
  Tally total;
  for (const std::string& report : reports) {
    Tally tally;
    std::memcpy(&tally, report.data(), sizeof(tally));
    total.sent += tally.sent;
    total.received += tally.received;
    total.unfinished_cards += tally.unfinished_cards;
  }
  return total;
}

}  // namespace

void Quiescence::report_idle(const Tally& own) {
  if (!wave_) wave_.emplace(*courier_, std::string(reinterpret_cast<const char*>(&own), sizeof(own)));
}

RunEnd Quiescence::poll() {
  if (!wave_) return RunEnd::not_yet;
  const std::optional<std::vector<std::string>> reports = wave_->try_finish();
  if (!reports) return RunEnd::not_yet;
  wave_.reset();
  courier_->wake();  // to join the next wave without a sleep
  const Tally total = total_of(*reports);
  const bool repeated = std::exchange(last_total_, total) == total;
  if (total.sent != total.received) return RunEnd::not_yet;
  // A finished card never sends again, so that case needs no second wave.
  if (total.unfinished_cards == 0) return RunEnd::all_finished;
  return repeated ? RunEnd::hung : RunEnd::not_yet;
}

}  // namespace shardlab
