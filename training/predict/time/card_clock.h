// Times one card's routines. The host launches ops one after another, the compute stream runs them in order, and an op
// of another stream starts once the compute stream has reached it and holds nothing up until it is waited for.
#pragma once

#include <map>

#include "training/predict/time/stage_log.h"

namespace shardlab {

class CardClock {
 public:
  explicit CardClock(const Program& program, double slowdown = 1, StageLog* log = nullptr);

  void run(int routine, OpCosts& costs);
  /// The same, and enters it in the log.
  void run(const Action& action, OpCosts& costs);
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
  using Key = std::tuple<TensorId, int, int>;  ///< the tensor, its layer and the piece

  void run(const Op& op, const OpCost& cost, int layer);
  void launch_aside(const Op& op, const OpCost& cost, int layer);
  void wait(const Op& op, int layer);
  [[nodiscard]] Key key_of(const Op& op, TensorId tensor, int layer) const;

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
