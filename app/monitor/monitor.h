// What the monitor knows of a run, the documents that it serves, and how `smi` shows them.
#pragma once

#include <mutex>

#include "app/monitor/http.h"
#include "shardlab/job.h"
#include "training/predict/picture/step_picture.h"
#include "training/resilience/detectors/card_readings.h"

namespace shardlab::monitor {

struct RunState {
  RunResult so_far;  ///< only its steps, events and miniature
  double clock_s = 0;
  ClusterReading cards;  ///< with no job until the first attempt

  [[nodiscard]] int step() const { return so_far.steps.empty() ? 0 : so_far.steps.back().step; }
};

/// The first 64 cards, the first of each stage, and any that differ from their stage.
std::vector<CardReading> listed_cards(const ClusterReading& cards);

/// What is in use beside the allocator's pool, such as the communicators' buffers.
int64_t outside_bytes(const CardSpec& spec, const CardReading& card);

/// With `card`, it lists that one alone.
std::string status_json(const RunState& state, std::optional<int> card);

/// In the Prometheus text format, version 0.0.4.
std::string prometheus_text(const RunState& state);

/// The body of the monitor's 503, which tells it from another server's.
inline constexpr const char* kNotSetUp = "the cards are still being set up\n";

/// Serves a run while it goes. The server's thread answers each request from a copy of the state, so the run never
/// waits for a client or for a page to be drawn.
class Monitor {
 public:
  /// Throws InputError if it cannot listen.
  Monitor(const Endpoint& endpoint, Job job);

  [[nodiscard]] Endpoint endpoint() const { return server_.endpoint(); }

  void on_start(const std::optional<Miniature>& miniature);
  void on_attempt(const ObservedAttempt& attempt);

 private:
  Reply answer(const std::string& target);
  RunState copy_of_state();

  const Job job_;
  std::mutex mutex_;
  RunState state_;
  std::optional<std::pair<Estimate, StepPicture>> first_plan_;  ///< the server's thread alone uses it
  Server server_;                                               ///< last, so that it stops first
};

enum class SmiView : std::uint8_t { memory, usages, common, topo, table };

/// A /status in the layouts of `npu-smi info`, less the fields that are not modelled. Throws InputError if the text is
/// no status document.
std::string smi_text(const std::string& status, SmiView view);

}  // namespace shardlab::monitor
