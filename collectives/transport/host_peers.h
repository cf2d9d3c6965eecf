#pragma once

#include <semaphore.h>

#include <chrono>
#include <vector>

#include "collectives/transport/shared_buffer_pool.h"

namespace shardlab {

/// The MPI processes of this host. MPI waits for a message by spinning, which starves the busy processes where there
/// are more processes than cores. So each sleeps on a semaphore in shared memory, which a sender posts.
class HostPeers {
 public:
  /// Construction and destruction are collective calls.
  HostPeers(int rank, int world_size);
  ~HostPeers();
  HostPeers(const HostPeers&) = delete;
  HostPeers& operator=(const HostPeers&) = delete;

  [[nodiscard]] bool all_on_this_host() const { return all_on_this_host_; }
  [[nodiscard]] double core_share() const { return core_share_; }

  SharedBufferPool& buffer_pool() { return *buffer_pool_; }

  /// Wakes that process, unless it is on another host. Any thread may call it.
  void notify(int rank);

  /// Sleeps until notified. Returns at once if a notification has come since the last call.
  void wait(std::chrono::microseconds at_most);

 private:
  open_mpi::Handle host_ = nullptr;
  open_mpi::Handle window_ = nullptr;
  sem_t* own_semaphore_ = nullptr;
  std::vector<sem_t*> semaphores_;  ///< by rank; null on another host
  std::unique_ptr<SharedBufferPool> buffer_pool_;
  bool all_on_this_host_ = false;
  double core_share_ = 0;
};

}  // namespace shardlab
