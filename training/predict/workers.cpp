#include "training/predict/workers.h"

#include <chrono>
#include <future>
#include <memory>

#include "core/watched_work.h"

namespace shardlab {

Workers::Workers(int threads) : pool_((threads > 0 ? threads : static_cast<int>(usable_cores().size())) - 1) {}

void Workers::for_each(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (count == 1) return work(0);
  std::vector<std::future<void>> results;
  for (std::size_t index = 0; index < count; ++index) {
    const auto task = std::make_shared<std::packaged_task<void()>>([&work, index, watch = current_watch()] {
      const SharedWatch shared(watch);
      poll_watch();
      work(index);
    });
    results.push_back(task->get_future());
    pool_.post([task] { (*task)(); });
  }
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
  for (std::future<void>& result : results) result.get();
}

}  // namespace shardlab
