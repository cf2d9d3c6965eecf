#pragma once

#include "training/execute/card.h"

namespace shardlab {

/// How a step went over all the cards. Plain bytes, so that it can pass between processes.
struct StepReport {
  Verdict verdict = Verdict::applied;
  StepOutcome outcome;
  StepRecord record;  ///< with no time: that comes from the timeline
  MemoryBytes memory;
  SentBytes sent;
  RoutingTally routing;                  ///< of every step so far
  std::optional<Exhaustion> exhaustion;  ///< of the lowest card that ran out; no further step can run
};

/// Runs a program with real tensors and messages. Every process makes the same calls and gets the same answers.
class Executor {
 public:
  /// The workload must outlive it.
  Executor(const Workload& workload, Processes& processes, Ledger::Limit limit, OpHook after_op = {});

  /// Step 0 is the set-up.
  StepReport run_step(int step);

  /// A hash of the fp32 weights, whatever their sharding.
  std::string weights_digest();

 private:
  Processes& processes_;
  OpHook after_op_;
  Fabric fabric_;
  std::map<int, Card> cards_;
};

}  // namespace shardlab
