#pragma once

#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

/// A forward pass, a backward pass or deferred weight gradients.
struct Turn {
  ActionKind kind = ActionKind::forward;
  int chunk = 0;
  int micro_batch = 0;
};

/// The order in which a stage works through a step. Every stage takes its forward passes in one order and its backward
/// passes in another, so each receive matches the oldest unmatched send from that side.
std::vector<Turn> pipeline_order(const Plan& plan, int stage, int micro_batches);

}  // namespace shardlab
