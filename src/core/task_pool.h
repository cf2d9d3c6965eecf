#pragma once

#include <functional>
#include <memory>
#include <vector>

namespace shardlab {

/// The numbers of the cores that this process may run on.
std::vector<int> usable_cores();

/// Runs tasks, which must not throw, in the order posted. Those not yet started are dropped when the pool is destroyed.
class TaskPool {
 public:
  /// With no threads, tasks run only in run_one().
  explicit TaskPool(int threads);
  ~TaskPool();

  void post(std::function<void()> task);

  /// Runs one task on the calling thread. False if none was ready.
  bool run_one();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardlab
