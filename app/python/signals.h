// Python runs its signal handlers only while a thread holds the GIL, so long calls take it now and then.
#pragma once

#include <exception>

#include "app/python/call.h"
#include "shardlab/progress.h"

namespace shardlab::python {

/// Calls into Python from work that has released the GIL, and keeps what is raised until that work has wound down.
class Callbacks {
 public:
  /// `on_progress` takes the stage, the count and the total. It must outlive this.
  explicit Callbacks(nb::handle on_progress) : on_progress_(on_progress) {}

  /// Runs the signal handlers and then `body`, with the GIL. Does nothing once something has been raised.
  void call(const std::function<void()>& body);
  /// False once something has been raised.
  bool report(const Progress& progress);
  [[nodiscard]] bool has_raised() const { return raised_ != nullptr; }

  /// Runs `work` without the GIL, and then throws what Python raised meanwhile, such as KeyboardInterrupt.
  Answer run_released(const std::function<Answer()>& work);

 private:
  nb::handle on_progress_;
  std::exception_ptr raised_;
};

/// Runs `work` without the GIL, under a watch that reports its progress and stops it on Ctrl-C.
Answer run_watched(nb::handle on_progress, const std::function<Answer()>& work);

}  // namespace shardlab::python
