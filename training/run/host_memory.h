// The memory of the machine that hosts the emulation, not that of an emulated node.
#pragma once

#include <array>
#include <filesystem>
#include <vector>

#include "collectives/transport/processes.h"
#include "core/units.h"
#include "training/run/compiled_job.h"

namespace shardlab {

/// What a process takes before it holds any card.
inline constexpr int64_t kProcessBaseBytes = 64 * kMiB;

/// What this many of the job's cards take in one process, at most.
int64_t host_bytes_needed(const CompiledJob& trained, int cards, bool stops_at_budget, bool resumes);

/// The least of what the kernel can give without swapping, and what the control group has left.
int64_t host_bytes_available(const std::filesystem::path& root = "/");

/// What the hosts could give a run as it began. Later plans are held to the same figures, since what the run itself has
/// taken by then is its to use again.
class HostMemoryBudget {
 public:
  /// Every process constructs it at the same point.
  explicit HostMemoryBudget(Processes& processes, const std::filesystem::path& root = "/");

  /// Refuses a job that would exhaust a host, or a process's limit. The message calls it `subject`. One process needs
  /// `extra_bytes` beside its cards.
  void require(const CompiledJob& trained, bool is_miniature, bool resumes, std::string_view subject,
               int64_t extra_bytes = 0) const;

 private:
  /// One process's limits. Trivially copyable, since the processes exchange it.
  struct Allowance {
    std::array<char, 256> host{};
    int64_t available_bytes = 0;  ///< to all the processes of the host
    int64_t limit_bytes = 0;
  };

  std::vector<Allowance> allowances_;
};

}  // namespace shardlab
