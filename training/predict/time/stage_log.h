// What the timeline did on one stage's card, kept only when someone wants to look at it.
#pragma once

#include <set>

#include "training/predict/time/op_cost.h"
#include "training/predict/time/side_streams.h"

namespace shardlab {

struct StageLog {
  /// A stretch of the compute stream's time. Between actions it has no op.
  struct Stretch {
    double start_s = 0;
    double end_s = 0;
    double StepParts::*part = nullptr;
    const Op* op = nullptr;
    Call call;
  };
  /// An op on a side stream.
  struct Task {
    const Op* op = nullptr;
    Call call;
    PerLinkClass<double> busy_s{};
    double start_s = 0;
    double end_s = 0;
  };
  /// One action as it ran.
  struct ActionSpan {
    const Action* action = nullptr;
    double start_s = 0;
    double end_s = 0;
    bool is_detailed = false;
    std::size_t like = 0;  ///< the span that was timed op by op and has the lists below: itself, or an earlier run
    std::vector<double> call_ends_s;
    std::vector<SideStreams::Ticket> tasks;
  };
  struct Arrival {
    int from_stage = 0;
    int micro_batch = 0;
    const Op* send = nullptr;
    double start_s = 0;
    double end_s = 0;
    double taken_s = 0;
  };

  void open(const Action& action, double now_s);
  void close(double now_s);
  /// The clock is about to move.
  void advance(double from_s, double to_s, double StepParts::*part);
  void launch(SideStreams::Ticket ticket, const TransferCost& cost);
  /// Gives the tasks their times, once the step is over.
  void settle(SideStreams& streams);

  std::set<int> detailed_micro_batches;  ///< whose passes keep every op, as do the reduction and the update

  std::vector<ActionSpan> spans;
  std::vector<Stretch> waits;    ///< between actions
  std::vector<Stretch> details;  ///< inside the detailed ones
  std::vector<Task> tasks;       ///< by ticket
  std::vector<Arrival> arrivals;

  bool is_open = false;
  const Op* op = nullptr;  ///< that is running, in `call`
  Call call;
};

}  // namespace shardlab
