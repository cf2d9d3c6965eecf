#pragma once

#include <mpi.h>
#include <semaphore.h>

#include <chrono>
#include <vector>

#include "collectives/transport/shelves.h"

namespace shardlab {

/// The MPI processes of this host. MPI can wait for a message only by spinning, which starves the processes that have
/// work where they outnumber the cores. So each sleeps on a doorbell in shared memory, which its neighbours ring.
class Neighbours {
 public:
  /// All processes make it, and destroy it, together.
  Neighbours();
  ~Neighbours();
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;

  [[nodiscard]] bool include_everyone() const { return include_everyone_; }
  [[nodiscard]] double core_share() const { return core_share_; }

  Shelves& shelves() { return *shelves_; }

  /// Does nothing for a process on another host. Any thread may call it.
  void ring(int rank);

  /// Returns at once if the bell has rung since the last call.
  void sleep_until_rung(std::chrono::microseconds at_most);

 private:
  MPI_Comm host_ = MPI_COMM_NULL;
  MPI_Win window_ = MPI_WIN_NULL;
  sem_t* own_bell_ = nullptr;
  std::vector<sem_t*> bells_;  ///< by rank; null on another host
  std::unique_ptr<Shelves> shelves_;
  bool include_everyone_ = false;
  double core_share_ = 0;
};

}  // namespace shardlab
