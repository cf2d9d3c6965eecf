// Times one card's routines. The host launches ops one after another, the compute stream runs them in order, and an op
// of another stream starts once the compute stream has reached it and holds nothing up until it is waited for.
#pragma once

#include <map>

#include "training/predict/time/stage_log.h"

namespace shardlab {

class CardClock {
 public:
  explicit CardClock(const Program& program, double slowdown = 1, StageLog* log = nullptr);

  void run(int routine, OpCosts& costs) { run(routine, costs, costs); }
  /// The same, and enters it in the log. `partners` are the costs of the action's partner, if it has one.
  void run(const Action& action, OpCosts& costs, OpCosts& partners);
  void settle_log();
  /// Holds the compute stream until then, and books the wait under `part`.
  void idle_until(double time_s, double StepParts::*part);

  [[nodiscard]] double now_s() const { return now_s_; }
  [[nodiscard]] const StepParts& parts() const { return parts_; }

 private:
  /// The last op of another stream to touch a tensor.
  struct Pending {
    SideStreams::Ticket ticket = 0;
    Stream stream = Stream::communication;
  };
  using Key =
      std::tuple<TensorId, int, int, bool>;  ///< the tensor, its layer, the piece, and whether it is the partner's

  void run(int routine, OpCosts& costs, OpCosts& partners);
  void run(const Op& op, const OpCost& cost, const Call& call);
  void launch_aside(const Op& op, const OpCost& cost, const Call& call);
  void wait(const Op& op, const Call& call);
  [[nodiscard]] Key key_of(const Op& op, TensorId tensor, const Call& call) const;

  const Program& program_;
  double slowdown_;  ///< of its kernels
  StageLog* log_;
  SideStreams streams_;
  std::map<Key, Pending> pending_;
  std::map<StageLog::RoutineKey, StepParts> known_routines_;
  double now_s_ = 0;
  double host_s_ = 0;
  double communicating_until_s_ = 0;  ///< if each collective so far ran alone, one after another
  StepParts parts_;
};

double total_seconds(const StepParts& parts);

}  // namespace shardlab
