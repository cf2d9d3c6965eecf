#include "training/predict/picture/memory_curve.h"

#include "training/predict/memory/memory_replay.h"

namespace shardlab {
namespace {

constexpr std::size_t kHoldersKept = 10;

void keep_fuller(Occupancy& kept, const Occupancy& other) {
  const int64_t reserved_bytes = std::max(kept.reserved_bytes, other.reserved_bytes);
  if (other.allocated_bytes > kept.allocated_bytes) kept = other;
  kept.reserved_bytes = reserved_bytes;
}

/// The peak of each call of a step, by stage and action. A skipped action shares the peaks of the one it repeats.
class CallPeaks : public MemoryReplay::Watcher {
 public:
  struct Peaks {
    std::vector<Occupancy> calls;
    Occupancy after;
  };

  explicit CallPeaks(const Program& program) {
    for (const Stage& stage : program.stages) peaks_.emplace_back(stage.step.size());
  }

  void after_allocating(int stage, std::size_t action, std::size_t call, const MemoryTracker& tracker) override {
    std::vector<Occupancy>& calls = own(stage, action).calls;
    calls.resize(call + 1);
    keep_fuller(calls[call], tracker.occupancy());
  }

  void after_action(int stage, std::size_t action, const MemoryTracker& tracker) override {
    own(stage, action).after = tracker.occupancy();
  }

  void on_skip(int stage, std::size_t first, std::size_t count, std::size_t period) override {
    for (std::size_t action = first; action < first + count; ++action)
      peaks_[stage][action] = peaks_[stage][action - period];
  }

  [[nodiscard]] const Peaks& of(int stage, std::size_t action) const { return *peaks_[stage][action]; }

 private:
  Peaks& own(int stage, std::size_t action) {
    std::shared_ptr<Peaks>& peaks = peaks_[stage][action];
    if (!peaks) peaks = std::make_shared<Peaks>();
    return *peaks;
  }

  std::vector<std::vector<std::shared_ptr<Peaks>>> peaks_;
};

/// Records the live tensors when a stage first holds so many bytes.
class Snapshot : public MemoryReplay::Watcher {
 public:
  Snapshot(int stage, int64_t allocated_bytes) : stage_(stage), allocated_bytes_(allocated_bytes) {}

  void after_allocating(int stage, std::size_t /*action*/, std::size_t /*call*/,
                        const MemoryTracker& tracker) override {
    if (stage == stage_ && holdings.empty() && tracker.occupancy().allocated_bytes == allocated_bytes_)
      holdings = tracker.holdings(false);
  }

  std::vector<Holding> holdings;

 private:
  int stage_;
  int64_t allocated_bytes_;
};

std::vector<Occupancy> binned(const Stage& stage, int index, const StageLog& log, const CallPeaks& peaks,
                              Occupancy idle, const Bins& bins) {
  std::vector<Occupancy> curve(bins.count);
  double now_s = 0;
  const auto hold_until = [&](double end_s, const Occupancy& occupancy) {
    bins.for_each(now_s, std::max(now_s, end_s),
                  [&](int bin, double /*covered*/) { keep_fuller(curve[bin], occupancy); });
    now_s = end_s;
  };
  for (const StageLog::ActionSpan& span : log.spans) {
    hold_until(span.start_s, idle);
    const StageLog::ActionSpan& timed = log.spans[span.like];
    const CallPeaks::Peaks& own = peaks.of(index, span.action - stage.step.data());
    for (std::size_t call = 0; call < own.calls.size(); ++call) {
      hold_until(timed.call_ends_s[call] - timed.start_s + span.start_s, own.calls[call]);
    }
    idle = own.after;
  }
  hold_until(bins.step_s, idle);
  return curve;
}

}  // namespace

StepMemory follow_memory(const Program& program, const Cluster& cluster, const std::vector<StageLog>& logs,
                         const Bins& bins) {
  MemoryReplay started(program, cluster, MemoryTracker::Limit::none);
  started.follow_every_stage(cluster);
  started.set_up();
  started.run_step(1, {.first_applied = true});

  CallPeaks peaks(program);
  MemoryReplay(started).watch_step(peaks);
  StepMemory memory;
  for (int stage = 0; stage < std::ssize(program.stages); ++stage) {
    const Occupancy resident = started.tracker_of(program.mesh.moved(0, Axis::pipeline, stage)).occupancy();
    memory.stages.push_back({budget_bytes(program, cluster, stage),
                             binned(program.stages[stage], stage, logs[stage], peaks, resident, bins)});
  }
  const auto peak_bytes = [](const MemoryCurve& curve) { return curve.peak().allocated_bytes; };
  const auto fullest = std::ranges::max_element(memory.stages, {}, peak_bytes);
  memory.fullest_stage = static_cast<int>(fullest - memory.stages.begin());

  Snapshot snapshot(memory.fullest_stage, peak_bytes(*fullest));
  started.watch_step(snapshot);
  memory.holders = holders_of(program, snapshot.holdings);
  memory.holders.resize(std::min(kHoldersKept, memory.holders.size()));
  return memory;
}

}  // namespace shardlab
