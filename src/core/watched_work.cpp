#include "core/watched_work.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace shardlab {

/// Workers read `stage` only while it is named, and only the owner names it.
struct WatchState {
  static constexpr std::chrono::milliseconds kInterval{100};

  std::function<bool(const Progress&)> on_progress;
  std::thread::id owner = std::this_thread::get_id();
  std::chrono::steady_clock::time_point due = std::chrono::steady_clock::now() + kInterval;
  std::string_view stage;
  std::optional<std::int64_t> total;
  std::atomic<std::int64_t> done = 0;
  std::atomic<bool> is_stopped = false;

  [[nodiscard]] bool is_owned() const { return owner == std::this_thread::get_id(); }
};

namespace {

thread_local WatchState* threads_watch = nullptr;

}  // namespace

ProgressWatch::ProgressWatch(std::function<bool(const Progress&)> on_progress)
    : state_(std::make_unique<WatchState>()), outer_(std::exchange(threads_watch, state_.get())) {
  state_->on_progress = std::move(on_progress);
}

ProgressWatch::~ProgressWatch() { threads_watch = outer_; }

ProgressStage::ProgressStage(std::string_view name, std::optional<std::int64_t> total) {
  if (threads_watch == nullptr || !threads_watch->is_owned() || !threads_watch->stage.empty()) return;
  named_ = threads_watch;
  named_->stage = name;
  named_->total = total;
  named_->done = 0;
}

ProgressStage::~ProgressStage() {
  if (named_ != nullptr) named_->stage = {};
}

void poll_watch() {
  WatchState* const watch = threads_watch;
  if (watch == nullptr) return;
  if (!watch->is_stopped && watch->is_owned() && !watch->stage.empty() &&
      std::chrono::steady_clock::now() >= watch->due) {
    const SharedWatch unwatched(nullptr);  // the callback may make calls of its own
    watch->is_stopped = !watch->on_progress({watch->stage, watch->done, watch->total});
    watch->due = std::chrono::steady_clock::now() + WatchState::kInterval;
  }
  if (watch->is_stopped) throw Stopped();
}

void advance_progress(std::string_view stage, std::int64_t amount) {
  if (threads_watch != nullptr && threads_watch->stage == stage) threads_watch->done += amount;
  poll_watch();
}

WatchState* current_watch() { return threads_watch; }

SharedWatch::SharedWatch(WatchState* watch) : outer_(std::exchange(threads_watch, watch)) {}

SharedWatch::~SharedWatch() { threads_watch = outer_; }

}  // namespace shardlab
