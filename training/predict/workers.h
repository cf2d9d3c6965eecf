#pragma once

#include <cstddef>
#include <functional>

#include "core/task_pool.h"

namespace shardlab {

/// Threads that share out loops. The thread that calls is one of them.
class Workers {
 public:
  /// With zero, there is one for each usable core.
  explicit Workers(int threads = 0);

  /// Starts work(0) to work(count - 1) in that order, and waits for all. If any throw, it throws what the first did.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& work);

 private:
  int threads_;
  TaskPool pool_;
};

}  // namespace shardlab
