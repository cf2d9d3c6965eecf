#pragma once

#include "collectives/transport/processes.h"
#include "tests/support/jobs.h"
#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/resilience/step_loop.h"

namespace shardlab::testing {

inline RunResult run(const Scenario& scenario) { return run_steps(scenario, *single_process(), {}); }

inline Estimate estimate(const Scenario& scenario) {
  const Program program = compile(scenario);
  return estimate_program(scenario, program, Links(program, scenario.cluster));
}

}  // namespace shardlab::testing
