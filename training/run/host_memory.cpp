#include "training/run/host_memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "core/errors.h"
#include "training/execute/share.h"
#include "training/execute/tensor_store.h"
#include "training/predict/memory/memory_replay.h"

namespace shardlab {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
/// A factor for messages under way and the allocator's gaps; docs/internals/performance.md has the measurement.
constexpr double kOverhead = 1.3;
/// A master weight and two moments.
constexpr int64_t kStateBytes = 12;

/// The number after `label` in a file of "label number" lines, or with no label, the file's only number.
std::optional<int64_t> number_in_file(const std::filesystem::path& file, std::string_view label = "") {
  std::ifstream stream(file);
  for (std::string word; !label.empty() && stream >> word && word != label;) {
  }
  int64_t figure = 0;
  return stream >> figure ? std::optional(figure) : std::nullopt;
}

/// Only anonymous memory counts as used, since the kernel drops cached files under pressure.
int64_t left_in_cgroup(const std::filesystem::path& group) {
  if (const std::optional<int64_t> limit = number_in_file(group / "memory.max")) {
    return *limit - number_in_file(group / "memory.stat", "anon").value_or(0);
  }
  const std::optional<int64_t> limit = number_in_file(group / "memory.limit_in_bytes");
  return limit ? *limit - number_in_file(group / "memory.stat", "total_rss").value_or(0) : kUnlimited;
}

int64_t process_limit_bytes() {
  int64_t least = kUnlimited;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    if (limit.rlim_cur != RLIM_INFINITY) least = std::min(least, static_cast<int64_t>(limit.rlim_cur));
  }
  return least;
}

/// The program as the host holds it, where a tensor that is only in the tracker takes next to nothing.
Program as_hosted(Program program) {
  const std::vector<bool> is_valueless = valueless_tensors(program);
  for (std::size_t id = 0; id < program.tensors.size(); ++id) {
    if (is_valueless[id]) program.tensors[id].rows = program.tensors[id].cols = {};
  }
  return program;
}

}  // namespace

int64_t host_bytes_needed(const CompiledJob& trained, int cards, bool stops_at_budget, bool resumes) {
  const Scenario& job = trained.scenario;
  const Program hosted = as_hosted(trained.program);
  MemoryReplay replay(hosted, job.cluster, stops_at_budget ? MemoryTracker::Limit::budget : MemoryTracker::Limit::none);
  replay.reach_steady_state();
  std::vector<double> by_stage;
  for (const auto& [card, tracker] : replay.trackers()) {
    by_stage.resize(trained.program.mesh.coordinate(Axis::pipeline, card), by_stage.empty() ? 0 : by_stage.back());
    by_stage.push_back(static_cast<double>(tracker.summary().peak_allocated + tracker.summary().host));
  }
  double card_bytes = 0;
  for (const double bytes : by_stage) card_bytes += bytes / static_cast<double>(by_stage.size());

  // The processes share each copy that is kept, but each may hold the whole state to restore it.
  const bool recovers = job.recovery.has_policies();
  const double kept = recovers ? 2 + job.checkpoint.keep : job.checkpoint.dir.empty() ? 0 : 1;
  const double copies = kept * cards / job.cluster.cards + (recovers || resumes ? 1 : 0);
  const double bytes =
      kOverhead * card_bytes * cards + copies * kStateBytes * static_cast<double>(trained.program.trainable_parameters);
  return kProcessBaseBytes + static_cast<int64_t>(std::min(bytes, 0x1p56));
}

int64_t host_bytes_available(const std::filesystem::path& root) {
  int64_t least = number_in_file(root / "proc/meminfo", "MemAvailable:").value_or(kUnlimited / kKiB) * kKiB;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_1 = line.find(":memory:") != std::string::npos;
    if (!is_version_1 && !line.starts_with("0::")) continue;
    std::filesystem::path group = root / (is_version_1 ? "sys/fs/cgroup/memory" : "sys/fs/cgroup");
    least = std::min(least, left_in_cgroup(group));
    for (const auto& folder : std::filesystem::path(line.substr(line.find('/') + 1))) {
      least = std::min(least, left_in_cgroup(group /= folder));
    }
  }
  return least;
}

HostMemoryBudget::HostMemoryBudget(Processes& processes, const std::filesystem::path& root) {
  Allowance own{{}, host_bytes_available(root), process_limit_bytes()};
  gethostname(own.host.data(), own.host.size() - 1);
  allowances_ = share(processes, std::vector{own});
}

void HostMemoryBudget::require(const CompiledJob& trained, bool is_miniature, bool resumes, std::string_view subject,
                               int64_t extra_bytes) const {
  const auto cards = static_cast<int>(ceil_div(trained.scenario.cluster.cards, std::ssize(allowances_)));
  const int64_t cards_bytes = host_bytes_needed(trained, cards, !is_miniature, resumes);
  const int64_t process_bytes = cards_bytes + extra_bytes;
  const char* advice = is_miniature ? "Use fewer ranks on a host, or a larger host"
                                    : "Set train.miniature=auto to train a miniature, or use `estimate`, or more hosts";
  for (const Allowance& allowance : allowances_) {
    const int64_t host_bytes =
        process_bytes + cards_bytes * (std::ranges::count(allowances_, allowance.host, &Allowance::host) - 1);
    if (host_bytes > allowance.available_bytes) {
      refuse("training {} takes up to {} of the host's own memory, and {} has {} free. {}", subject,
             format_bytes(host_bytes), allowance.host.data(), format_bytes(allowance.available_bytes), advice);
    }
    if (process_bytes > allowance.limit_bytes) {
      refuse("training {} takes up to {} of the host's own memory in a process, and ulimit allows {}. {}", subject,
             format_bytes(process_bytes), format_bytes(allowance.limit_bytes), advice);
    }
  }
}

}  // namespace shardlab
