// Following a long call, and stopping it. docs/reference/api.md describes the API.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

namespace shardlab {

struct Progress {
  /// "searching" counts plans, "sweeping" rows and "reading" bytes of logs. "estimating" counts nothing.
  std::string_view stage;
  std::int64_t done = 0;
  std::optional<std::int64_t> total;
};

/// Thrown by a call whose watch has asked it to stop.
class Stopped : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "the call was stopped"; }
};

struct WatchState;

/// While it exists, the estimates, searches, sweeps and diagnoses that this thread asks for call `on_progress`, on this
/// thread, about ten times a second. Once that returns false they throw Stopped. A run has RunOptions::should_stop.
class ProgressWatch {
 public:
  explicit ProgressWatch(std::function<bool(const Progress&)> on_progress);
  ProgressWatch(const ProgressWatch&) = delete;
  ProgressWatch& operator=(const ProgressWatch&) = delete;
  ~ProgressWatch();

 private:
  std::unique_ptr<WatchState> state_;
  WatchState* outer_;
};

}  // namespace shardlab
