#pragma once

#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

/// Whether the host should train a miniature in place of this program.
bool needs_miniature(const Scenario& scenario, const Program& program);

/// The same architecture, precision and kinds of parallelism at a fixed small size. The shape and the batch are the
/// same for all plans that divide them.
Scenario miniature_of(const Scenario& scenario);

}  // namespace shardlab
