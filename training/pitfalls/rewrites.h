#pragma once

#include "program/program.h"
#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab {

/// The correct program, and then the rewrites that the scenario's pitfalls make to it.
Program compile_with_pitfalls(const Scenario& scenario);

/// As find_remedies(), for a job that may have pitfalls: to take them out is the first thing tried.
std::vector<Remedy> remedies_despite_pitfalls(const Scenario& scenario);

}  // namespace shardlab
