#include "training/calibrate/parallel.h"

#include <future>

#include "core/task_pool.h"

namespace shardlab::calibrate {

void for_each_index(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::vector<std::packaged_task<void()>> tasks;
  std::vector<std::future<void>> results;
  for (std::size_t index = 0; index < count; ++index) {
    results.push_back(tasks.emplace_back([&work, index] { work(index); }).get_future());
  }
  TaskPool pool(static_cast<int>(usable_cores().size()));
  for (std::packaged_task<void()>& task : tasks) pool.post(std::ref(task));
  for (std::future<void>& result : results) result.get();
}

}  // namespace shardlab::calibrate
