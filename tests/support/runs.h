#pragma once

#include "collectives/transport/processes.h"
#include "tests/support/jobs.h"
#include "training/compile/compile.h"
#include "training/execute/ops/op_context.h"
#include "training/predict/estimate.h"
#include "training/resilience/supervised_run.h"

namespace shardlab::testing {

inline RunResult run(const Scenario& scenario) { return run_supervised(scenario, *single_process()); }

inline auto tokens_of(const Scenario& scenario) { return open_tokens(token_request(scenario, scenario.model.vocab)); }

inline Estimate estimate(const Scenario& scenario) {
  const Program program = compile(scenario);
  return estimate_program(scenario, program, Links(program, scenario.cluster));
}

}  // namespace shardlab::testing
