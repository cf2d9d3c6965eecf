#include "training/api/describe.h"

#include "scenario/rules/launches.h"
#include "scenario/sequences.h"
#include "training/api/bottleneck.h"
#include "training/api/likely_error.h"
#include "training/predict/estimate.h"
#include "training/predict/memory/longest_sample.h"

namespace shardlab {

void describe_estimate(const Scenario& scenario, const Program& program, const Links& links, Estimate& estimate) {
  estimate.framework = scenario.framework.name;
  estimate.launch_fault = launch_fault(scenario).value_or("");
  estimate.ragged = estimate_raggedness(scenario, program, links, estimate.step_s);
  estimate.bottleneck = describe_bottleneck(program, scenario.cluster, estimate);
  estimate.likely_error = likely_error(scenario);
  if (!estimate.fits && has_unknown_lengths(scenario.train)) {
    estimate.fits_up_to_tokens = longest_sample_that_fits(scenario);
  }
}

}  // namespace shardlab
