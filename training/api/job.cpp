#include "shardlab/job.h"

#include "collectives/transport/processes.h"
#include "frameworks/load.h"
#include "training/api/describe.h"
#include "training/api/rehearsed.h"
#include "training/pitfalls/rewrites.h"
#include "training/predict/estimate.h"
#include "training/predict/findings/findings.h"
#include "training/predict/memory/sure_verdict.h"
#include "training/resilience/step_loop.h"

namespace shardlab {

Job Job::load(const std::string& source, const std::vector<std::string>& overrides) {
  return Job(std::make_shared<const Scenario>(load_scenario(source, overrides)));
}

Job Job::load(const std::vector<std::string>& sources, const std::vector<std::string>& overrides) {
  return Job(std::make_shared<const Scenario>(load_scenario(sources, overrides)));
}

Estimate Job::estimate() const {
  const Program program = compile_with_pitfalls(*scenario_);
  const Links links(program, scenario_->cluster);
  Estimate estimate = estimate_program(*scenario_, program, links);
  describe_estimate(*scenario_, program, links, estimate);
  require_sure_verdict(*scenario_, estimate);
  estimate.load = estimate_load(*scenario_, program, links);
  estimate.findings = examine({*scenario_, program, links, estimate});
  if (estimate.out_of_memory) {
    estimate.out_of_memory->remedies = remedies_despite_pitfalls(*scenario_);
    std::ranges::copy(examine(*estimate.out_of_memory), std::back_inserter(estimate.findings));
  }
  return estimate;
}

RunResult Job::run(const RunOptions& options) const {
  const Job job = as_rehearsed(*this);
  if (options.processes != nullptr) return run_steps(job.scenario(), *options.processes, options);
  return run_steps(job.scenario(), *single_process(), options);
}

}  // namespace shardlab
