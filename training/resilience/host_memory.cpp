#include "training/resilience/host_memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "core/errors.h"
#include "core/units.h"
#include "training/compile/miniature.h"
#include "training/execute/ledger_only.h"
#include "training/execute/share.h"
#include "training/predict/memory/memory_replay.h"
#include "training/resilience/plain_job.h"

namespace shardlab {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
/// For messages under way and the allocator's gaps; docs/performance.md has the measurement.
constexpr double kOverhead = 1.3;
constexpr int64_t kProcessBytes = 64 * kMiB;
/// A master weight and two moments.
constexpr int64_t kStateBytes = 12;

/// The number after `label` in a file of "label number" lines, or with no label, the file's only number.
std::optional<int64_t> figure_in(const std::filesystem::path& file, std::string_view label = "") {
  std::ifstream stream(file);
  for (std::string word; !label.empty() && stream >> word && word != label;) {
  }
  int64_t figure = 0;
  return stream >> figure ? std::optional(figure) : std::nullopt;
}

/// Cached files count as used, and give way.
int64_t left_in_group(const std::filesystem::path& group) {
  if (const std::optional<int64_t> limit = figure_in(group / "memory.max")) {
    return *limit - figure_in(group / "memory.stat", "anon").value_or(0);
  }
  const std::optional<int64_t> limit = figure_in(group / "memory.limit_in_bytes");
  return limit ? *limit - figure_in(group / "memory.stat", "total_rss").value_or(0) : kUnlimited;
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

/// The program as the host holds it, where a tensor that is only in the ledger takes next to nothing.
Program as_hosted(Program program) {
  const std::vector<bool> is_ledger_only = ledger_only_tensors(program);
  for (std::size_t id = 0; id < program.tensors.size(); ++id) {
    if (is_ledger_only[id]) program.tensors[id].rows = program.tensors[id].cols = {};
  }
  return program;
}

/// Rank 0 checks a small job's first gradient against one card's in fp32, which it holds beside its own.
int64_t audit_bytes(const Compiled& trained) {
  if (is_large_for_host(trained.program)) return 0;
  Scenario plain = plainly(trained.scenario);
  plain.checkpoint.dir.clear();
  return host_bytes_needed(Compiled(plain), 1, false, false) - kProcessBytes;
}

}  // namespace

int64_t host_bytes_needed(const Compiled& trained, int cards, bool stops_at_budget, bool resumes) {
  const Scenario& job = trained.scenario;
  const Program hosted = as_hosted(trained.program);
  MemoryReplay replay(hosted, job.cluster, stops_at_budget ? Ledger::Limit::budget : Ledger::Limit::none);
  replay.reach_steady_state();
  std::vector<double> by_stage;
  for (const auto& [card, ledger] : replay.ledgers()) {
    by_stage.resize(trained.program.mesh.coordinate(Axis::pipeline, card), by_stage.empty() ? 0 : by_stage.back());
    by_stage.push_back(static_cast<double>(ledger.summary().peak_allocated + ledger.summary().host));
  }
  double card_bytes = 0;
  for (const double bytes : by_stage) card_bytes += bytes / static_cast<double>(by_stage.size());

  // The processes share each copy that is kept, but each reads the whole state to restore it.
  const bool recovers = job.recovery.has_policies();
  const double kept = recovers ? 2 + job.checkpoint.keep : job.checkpoint.dir.empty() ? 0 : 1;
  const double copies = kept * cards / job.cluster.cards + (recovers || resumes ? 1 : 0);
  const double bytes =
      kOverhead * card_bytes * cards + copies * kStateBytes * static_cast<double>(trained.program.trainable_parameters);
  return kProcessBytes + static_cast<int64_t>(std::min(bytes, 0x1p56));
}

int64_t host_bytes_available(const std::filesystem::path& root) {
  int64_t least = figure_in(root / "proc/meminfo", "MemAvailable:").value_or(kUnlimited / kKiB) * kKiB;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_1 = line.find(":memory:") != std::string::npos;
    if (!is_version_1 && !line.starts_with("0::")) continue;
    std::filesystem::path group = root / (is_version_1 ? "sys/fs/cgroup/memory" : "sys/fs/cgroup");
    least = std::min(least, left_in_group(group));
    for (const auto& folder : std::filesystem::path(line.substr(line.find('/') + 1))) {
      least = std::min(least, left_in_group(group /= folder));
    }
  }
  return least;
}

HostRoom::HostRoom(Processes& processes, const std::filesystem::path& root) {
  Room own{{}, host_bytes_available(root), process_limit_bytes()};
  gethostname(own.host.data(), own.host.size() - 1);
  rooms_ = share(processes, std::vector{own});
}

void HostRoom::require(const Compiled& trained, bool is_miniature, bool resumes, std::string_view subject,
                       bool audits) const {
  const auto cards = static_cast<int>(ceil_div(trained.scenario.cluster.cards, std::ssize(rooms_)));
  const int64_t cards_bytes = host_bytes_needed(trained, cards, !is_miniature, resumes);
  const int64_t process_bytes = cards_bytes + (audits ? audit_bytes(trained) : 0);
  const char* advice = is_miniature ? "Use fewer ranks on a host, or a larger host"
                                    : "Set train.miniature=auto to train a miniature, or use `estimate`, or more hosts";
  for (const Room& room : rooms_) {
    const int64_t host_bytes = process_bytes + cards_bytes * (std::ranges::count(rooms_, room.host, &Room::host) - 1);
    if (host_bytes > room.available_bytes) {
      refuse("training {} takes up to {} of the host's own memory, and {} has {} free. {}", subject,
             format_bytes(host_bytes), room.host.data(), format_bytes(room.available_bytes), advice);
    }
    if (process_bytes > room.limit_bytes) {
      refuse("training {} takes up to {} of the host's own memory in a process, and ulimit allows {}. {}", subject,
             format_bytes(process_bytes), format_bytes(room.limit_bytes), advice);
    }
  }
}

}  // namespace shardlab
