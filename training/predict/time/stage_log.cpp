#include "training/predict/time/stage_log.h"

namespace shardlab {

void StageLog::open(const Action& action, double now_s) {
  const bool ends_step = action.kind == ActionKind::reduce || action.kind == ActionKind::update;
  const bool is_detailed = ends_step || detailed_micro_batches.contains(action.micro_batch) ||
                           (action.partner && detailed_micro_batches.contains(*action.partner));
  spans.push_back({&action, now_s, now_s, is_detailed, spans.size()});
  is_open = true;
}

void StageLog::close(double now_s) {
  spans.back().end_s = now_s;
  is_open = false;
}

void StageLog::advance(double from_s, double to_s, double StepParts::*part) {
  if (!is_open) {
    waits.push_back({from_s, to_s, part});
  } else if (spans.back().is_detailed) {
    details.push_back({from_s, to_s, part, op, call});
  }
}

void StageLog::launch(SideStreams::Ticket ticket, const TransferCost& cost) {
  tasks.push_back({op, call, cost.busy_s});
  spans.back().tasks.push_back(ticket);
}

void StageLog::settle(SideStreams& streams) {
  for (SideStreams::Ticket ticket = 0; ticket < std::ssize(tasks); ++ticket) {
    tasks[ticket].end_s = streams.finish(ticket);
    tasks[ticket].start_s = streams.start_s(ticket);
  }
}

}  // namespace shardlab
