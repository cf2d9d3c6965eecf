// Times one card's routines. The host launches ops one after another, the compute stream runs them in order, and an op
// of another stream starts once the compute stream has reached it and holds nothing up until it is waited for.
#pragma once

#include <boost/container/flat_map.hpp>

#include "training/predict/time/stage_log.h"

namespace shardlab {

class CardClock {
 public:
  explicit CardClock(const Program& program, double slowdown = 1, StageLog* log = nullptr);

  void run(int routine, OpCosts& costs) { run(routine, costs, costs); }
  /// Some ops of the model's first layer, as if they were a routine.
  void run(std::span<const Op> ops, std::span<const OpCost> costs);
  /// The same, and enters it in the log. `partners` are the costs of the action's partner, if it has one.
  void run(const Action& action, OpCosts& costs, OpCosts& partners);
  void settle_log();
  /// Holds the compute stream until then, and books the wait under `part`.
  void idle_until(double time_s, double StepParts::*part) {
    if (time_s <= now_s_) return;
    if (log_ != nullptr) log_->advance(now_s_, time_s, part);
    parts_.*part += time_s - now_s_;
    now_s_ = time_s;
  }

  [[nodiscard]] double now_s() const { return now_s_; }
  [[nodiscard]] const StepParts& parts() const { return parts_; }

 private:
  /// The last op of another stream to touch a tensor.
  struct Pending {
    SideStreams::Ticket ticket = 0;
    Stream stream = Stream::communication;
  };
  using Key = std::uint64_t;  ///< of the tensor, its layer, the piece, and whether it is the partner's

  /// What a routine took when it found and left the other streams idle.
  struct KnownRun {
    const OpCosts* costs = nullptr;
    const OpCosts* partners = nullptr;
    StepParts taken;
    std::size_t span = 0;  ///< in the log
    int other = -1;        ///< of the same routine, under other costs
  };

  void run(int routine, OpCosts& costs, OpCosts& partners);
  void run_each_op(int routine, OpCosts& costs, OpCosts& partners);
  void run(const Op& op, const OpCost& cost, const Call& call);
  void launch_aside(const Op& op, const OpCost& cost, const Call& call);
  void wait(const Op& op, const Call& call);
  [[nodiscard]] Key key_of(const Op& op, TensorId tensor, const Call& call) const;

  const Program& program_;
  double slowdown_;  ///< of its kernels
  StageLog* log_;
  SideStreams streams_;
  boost::container::flat_map<Key, Pending> pending_;
  std::vector<KnownRun> known_runs_;
  std::vector<int> known_by_routine_;  ///< the index of its latest, or -1
  double now_s_ = 0;
  double host_s_ = 0;
  double communicating_until_s_ = 0;  ///< if each collective so far ran alone, one after another
  StepParts parts_;
};

/// There is one for each group, and then one for each other kind of stream.
int side_stream_of(const Op& op);

double total_seconds(const StepParts& parts);

}  // namespace shardlab
