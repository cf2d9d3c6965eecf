#pragma once

#include <mutex>

#include "app/monitor/http.h"
#include "app/monitor/run_state.h"
#include "shardlab/job.h"
#include "training/predict/picture/step_picture.h"
#include "training/resilience/detectors/card_readings.h"

namespace shardlab::monitor {

/// The body of the monitor's 503, which tells it from another server's.
inline constexpr const char* kNotSetUp = "the cards are still being set up\n";

/// Serves a run while it goes. The run only queues updates, which the server's thread takes at each request, so
/// the run never waits for a client or for a page to be drawn.
class Monitor {
 public:
  /// Throws InputError if it cannot listen.
  Monitor(const Endpoint& endpoint, Job job);

  [[nodiscard]] Endpoint endpoint() const { return server_.endpoint(); }

  void on_start(const std::optional<Miniature>& miniature);
  void on_attempt(const ObservedAttempt& attempt);

 private:
  Reply answer(const std::string& target);
  Reply status(const std::string& query) const;
  void take_updates();

  const Job job_;
  std::mutex mutex_;
  RunState pending_;

  // The server's thread alone uses these.
  RunState state_;
  std::optional<std::pair<Estimate, StepPicture>> first_plan_;

  Server server_;  ///< last, so that it stops first
};

}  // namespace shardlab::monitor
