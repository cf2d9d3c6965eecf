#include "training/predict/workers.h"

#include <atomic>
#include <chrono>
#include <future>
#include <memory>

#include "core/watched_work.h"

namespace shardlab {

Workers::Workers(int threads)
    : threads_(threads > 0 ? threads : static_cast<int>(usable_cores().size())), pool_(threads_ - 1) {}

void Workers::for_each(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (count == 1) return work(0);
  std::vector<std::exception_ptr> errors(count);
  std::atomic<std::size_t> next = 0;
  const auto work_on = [&, watch = current_watch()] {
    const SharedWatch shared(watch);
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        poll_watch();
        work(index);
      } catch (...) {
        errors[index] = std::current_exception();
      }
    }
  };
  std::vector<std::future<void>> results;
  while (results.size() + 1 < std::min<std::size_t>(count, threads_)) {
    const auto task = std::make_shared<std::packaged_task<void()>>(work_on);
    results.push_back(task->get_future());
    pool_.post([task] { (*task)(); });
  }
  work_on();
  while (pool_.run_one()) {
  }
  // Only this thread can ask the watch whether to stop, and the tasks must end before it throws.
  std::exception_ptr stop;
  for (const std::future<void>& result : results) {
    while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      try {
        poll_watch();
      } catch (...) {
        stop = std::current_exception();
      }
    }
  }
  if (stop) std::rethrow_exception(stop);
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace shardlab
