#pragma once

#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

/// What stays the same for the whole of a run, whatever recoveries do to its plan.
struct MiniatureSize {
  int64_t layers = 0;
  int64_t seq = 0;
  int64_t global_batch = 0;
};

/// Whether the program is past the size that the host trains whole unless it is told to.
bool is_large_for_host(const Program& program);

/// Whether the host should train a miniature in place of this program.
bool needs_miniature(const Scenario& scenario, const Program& program);

/// The same architecture, precision and kinds of parallelism at a fixed small size. The shape and the batch are the
/// same for all plans that divide them.
Scenario miniature_of(const Scenario& scenario);

/// The miniature of that size, on as much of the plan as divides it.
Scenario miniature_of(const Scenario& scenario, const MiniatureSize& size);
MiniatureSize size_of_miniature(const Scenario& miniature);

}  // namespace shardlab
