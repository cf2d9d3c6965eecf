#include "core/task_pool.h"

#include <sched.h>

#include <cerrno>
#include <system_error>
#include <thread>
#include <utility>  // before Asio, which in Boost 1.74 uses std::exchange without including it

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

namespace shardlab {

std::vector<int> usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot tell which cores this process may use");
  }
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

struct TaskPool::State {
  ~State() {
    context.stop();
    for (std::thread& thread : threads) thread.join();
  }

  boost::asio::io_context context;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> keep_alive{context.get_executor()};
  std::vector<std::thread> threads;
};

TaskPool::TaskPool(int threads) : state_(std::make_unique<State>()) {
  for (int thread = 0; thread < threads; ++thread) {
    state_->threads.emplace_back([&context = state_->context] { context.run(); });
  }
}

TaskPool::~TaskPool() = default;

void TaskPool::post(std::function<void()> task) { boost::asio::post(state_->context, std::move(task)); }

bool TaskPool::run_one() { return state_->context.poll_one() > 0; }

}  // namespace shardlab
