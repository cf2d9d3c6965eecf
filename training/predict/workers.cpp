#include "training/predict/workers.h"

#include <future>
#include <memory>

namespace shardlab {

Workers::Workers(int threads) : pool_((threads > 0 ? threads : static_cast<int>(usable_cores().size())) - 1) {}

void Workers::for_each(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (count == 1) return work(0);
  std::vector<std::future<void>> results;
  for (std::size_t index = 0; index < count; ++index) {
    const auto task = std::make_shared<std::packaged_task<void()>>([&work, index] { work(index); });
    results.push_back(task->get_future());
    pool_.post([task] { (*task)(); });
  }
  while (pool_.run_one()) {
  }
  for (const std::future<void>& result : results) result.wait();
  for (std::future<void>& result : results) result.get();
}

}  // namespace shardlab
