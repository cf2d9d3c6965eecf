// The memory of the machine that hosts the emulation, not that of an emulated node.
#pragma once

#include <array>
#include <filesystem>
#include <vector>

#include "collectives/transport/processes.h"
#include "training/resilience/compiled.h"

namespace shardlab {

/// What this many of the job's cards take in one process, at most.
int64_t host_bytes_needed(const Compiled& trained, int cards, bool stops_at_budget, bool resumes);

/// The least of what the kernel can give without swapping, and what the control group has left.
int64_t host_bytes_available(const std::filesystem::path& root = "/");

/// What the hosts could give a run as it began. Later plans are held to the same figures, since what the run itself has
/// taken by then is its to use again.
class HostRoom {
 public:
  /// Every process makes it together.
  explicit HostRoom(Processes& processes, const std::filesystem::path& root = "/");

  /// Refuses a job that would exhaust a host, or a process's limit. The message calls it `subject`. With `audits`, its
  /// first gradient is still to be checked.
  void require(const Compiled& trained, bool is_miniature, bool resumes, std::string_view subject,
               bool audits = false) const;

 private:
  /// Of one process. Plain bytes.
  struct Room {
    std::array<char, 256> host{};
    int64_t available_bytes = 0;  ///< to all the processes of the host
    int64_t limit_bytes = 0;
  };

  std::vector<Room> rooms_;
};

}  // namespace shardlab
