#include "collectives/transport/host_peers.h"

#include <sched.h>

#include <ctime>

#include "core/errors.h"
#include "core/task_pool.h"

namespace shardlab {
namespace {

/// Keeps each semaphore on a cache line of its own.
constexpr MPI_Aint kSemaphoreBytes = 128;
static_assert(sizeof(sem_t) <= kSemaphoreBytes);

double share_cores(MPI_Comm host) {
  const std::vector<int> cores = usable_cores();
  std::vector<int> users(CPU_SETSIZE);
  for (const int core : cores) users[core] = 1;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, host);
  double share = 0;
  for (const int core : cores) share += 1.0 / users[core];
  return share;
}

}  // namespace

HostPeers::HostPeers(int rank, int world_size) {
  int host_size = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host_);
  MPI_Comm_size(host_, &host_size);
  all_on_this_host_ = host_size == world_size;
  core_share_ = share_cores(host_);

  MPI_Win_allocate_shared(kSemaphoreBytes, 1, MPI_INFO_NULL, host_, static_cast<void*>(&own_semaphore_), &window_);
  ensure(sem_init(own_semaphore_, 1, 0) == 0, "the host does not let processes share a semaphore");

  // This is also a barrier, so no semaphore is used before it is initialised.
  std::vector<int> ranks(host_size);
  MPI_Allgather(&rank, 1, MPI_INT, ranks.data(), 1, MPI_INT, host_);
  buffer_pool_ = std::make_unique<SharedBufferPool>(host_, ranks, world_size);
  semaphores_.resize(world_size);
  for (int peer = 0; peer < host_size; ++peer) {
    MPI_Aint bytes = 0;
    int unit = 0;
    MPI_Win_shared_query(window_, peer, &bytes, &unit, static_cast<void*>(&semaphores_[ranks[peer]]));
  }
}

HostPeers::~HostPeers() {
  MPI_Win_free(&window_);
  MPI_Comm_free(&host_);
}

void HostPeers::notify(int rank) {
  if (semaphores_[rank] != nullptr) sem_post(semaphores_[rank]);
}

void HostPeers::wait(std::chrono::microseconds at_most) {
  const auto deadline = std::chrono::steady_clock::now().time_since_epoch() + at_most;  // of CLOCK_MONOTONIC
  const timespec until{deadline / std::chrono::seconds(1), (deadline % std::chrono::seconds(1)).count()};
  sem_clockwait(own_semaphore_, CLOCK_MONOTONIC, &until);
  while (sem_trywait(own_semaphore_) == 0) {
  }
}

}  // namespace shardlab
