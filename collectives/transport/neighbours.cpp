#include "collectives/transport/neighbours.h"

#include <sched.h>

#include <ctime>

#include "core/errors.h"
#include "core/task_pool.h"

namespace shardlab {
namespace {

/// Keeps each bell on a cache line of its own.
constexpr MPI_Aint kBellBytes = 128;
static_assert(sizeof(sem_t) <= kBellBytes);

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

Neighbours::Neighbours() {
  int rank = 0;
  int everyone = 0;
  int neighbours = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &everyone);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host_);
  MPI_Comm_size(host_, &neighbours);
  include_everyone_ = neighbours == everyone;
  core_share_ = share_cores(host_);

  MPI_Win_allocate_shared(kBellBytes, 1, MPI_INFO_NULL, host_, static_cast<void*>(&own_bell_), &window_);
  ensure(sem_init(own_bell_, 1, 0) == 0, "the host does not let processes share a semaphore");

  // No process leaves this before every bell is ready.
  std::vector<int> ranks(neighbours);
  MPI_Allgather(&rank, 1, MPI_INT, ranks.data(), 1, MPI_INT, host_);
  shelves_ = std::make_unique<Shelves>(host_, ranks, everyone);
  bells_.resize(everyone);
  for (int neighbour = 0; neighbour < neighbours; ++neighbour) {
    MPI_Aint bytes = 0;
    int unit = 0;
    MPI_Win_shared_query(window_, neighbour, &bytes, &unit, static_cast<void*>(&bells_[ranks[neighbour]]));
  }
}

Neighbours::~Neighbours() {
  MPI_Win_free(&window_);
  MPI_Comm_free(&host_);
}

void Neighbours::ring(int rank) {
  if (bells_[rank] != nullptr) sem_post(bells_[rank]);
}

void Neighbours::sleep_until_rung(std::chrono::microseconds at_most) {
  constexpr long kNanosecondsPerSecond = 1'000'000'000;
  timespec until{};
  clock_gettime(CLOCK_MONOTONIC, &until);
  until.tv_nsec += std::chrono::nanoseconds(at_most).count();
  until.tv_sec += until.tv_nsec / kNanosecondsPerSecond;
  until.tv_nsec %= kNanosecondsPerSecond;
  sem_clockwait(own_bell_, CLOCK_MONOTONIC, &until);
  while (sem_trywait(own_bell_) == 0) {
  }
}

}  // namespace shardlab
