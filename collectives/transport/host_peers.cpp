#include "collectives/transport/host_peers.h"

#include <sched.h>

#include <ctime>

#include "core/errors.h"
#include "core/task_pool.h"

namespace shardlab {
namespace {

/// Keeps each semaphore on a cache line of its own.
constexpr std::ptrdiff_t kSemaphoreBytes = 128;
static_assert(sizeof(sem_t) <= kSemaphoreBytes);

double share_cores(open_mpi::Handle host) {
  const open_mpi::Library& mpi = open_mpi::library();
  const std::vector<int> cores = usable_cores();
  std::vector<int> uses(CPU_SETSIZE);
  for (const int core : cores) uses[core] = 1;
  std::vector<int> users(CPU_SETSIZE);
  mpi.allreduce(uses.data(), users.data(), CPU_SETSIZE, mpi.integer, mpi.sum, host);
  double share = 0;
  for (const int core : cores) share += 1.0 / users[core];
  return share;
}

}  // namespace

HostPeers::HostPeers(int rank, int world_size) {
  const open_mpi::Library& mpi = open_mpi::library();
  int host_size = 0;
  mpi.comm_split_type(mpi.comm_world, open_mpi::kCommTypeShared, rank, mpi.info_null, &host_);
  mpi.comm_size(host_, &host_size);
  all_on_this_host_ = host_size == world_size;
  core_share_ = share_cores(host_);

  mpi.win_allocate_shared(kSemaphoreBytes, 1, mpi.info_null, host_, static_cast<void*>(&own_semaphore_), &window_);
  ensure(sem_init(own_semaphore_, 1, 0) == 0, "the host does not let processes share a semaphore");

  // This is also a barrier, so no semaphore is used before it is initialised.
  std::vector<int> ranks(host_size);
  mpi.allgather(&rank, 1, mpi.integer, ranks.data(), 1, mpi.integer, host_);
  buffer_pool_ = std::make_unique<SharedBufferPool>(host_, ranks, world_size);
  semaphores_.resize(world_size);
  for (int peer = 0; peer < host_size; ++peer) {
    std::ptrdiff_t bytes = 0;
    int unit = 0;
    mpi.win_shared_query(window_, peer, &bytes, &unit, static_cast<void*>(&semaphores_[ranks[peer]]));
  }
}

HostPeers::~HostPeers() {
  open_mpi::library().win_free(&window_);
  open_mpi::library().comm_free(&host_);
}

void HostPeers::notify(int rank) {
  if (semaphores_[rank] != nullptr) sem_post(semaphores_[rank]);
}

void HostPeers::wait(std::chrono::microseconds at_most) {
#if __GLIBC_PREREQ(2, 30)
  const auto deadline = std::chrono::steady_clock::now().time_since_epoch() + at_most;  // of CLOCK_MONOTONIC
  const timespec until{deadline / std::chrono::seconds(1), (deadline % std::chrono::seconds(1)).count()};
  sem_clockwait(own_semaphore_, CLOCK_MONOTONIC, &until);
#else
  // The wheel's glibc waits only by the wall clock. If that is set back, one wait lasts until a notification.
  const auto deadline = std::chrono::system_clock::now().time_since_epoch() + at_most;
  const timespec until{deadline / std::chrono::seconds(1), (deadline % std::chrono::seconds(1)).count()};
  sem_timedwait(own_semaphore_, &until);
#endif
  while (sem_trywait(own_semaphore_) == 0) {
  }
}

}  // namespace shardlab
