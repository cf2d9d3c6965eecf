#include "training/predict/longest_sample.h"

#include <numeric>

#include "core/units.h"
#include "scenario/sequences.h"
#include "training/compile/compile.h"
#include "training/predict/least_memory.h"

namespace shardlab {
namespace {

constexpr int64_t kStepTokens = 64;

bool fits_at(Scenario scenario, int64_t tokens) {
  scenario.train.seq = tokens;
  scenario.train.sequences = make_sequences(scenario);
  return fits_cards(compile(scenario), scenario.cluster);
}

}  // namespace

std::optional<int64_t> longest_sample_that_fits(const Scenario& scenario) {
  const int64_t step = std::lcm(kStepTokens, int64_t{2} * scenario.plan.cp * scenario.plan.tp);
  // Both are counted in steps. A sample has text after its images.
  int64_t fitting = scenario.image_tokens() / step + 1;
  int64_t failing = ceil_div(scenario.train.seq, step);
  if (fitting >= failing || !fits_at(scenario, fitting * step)) return std::nullopt;
  while (failing - fitting > 1) {
    const int64_t middle = std::midpoint(fitting, failing);
    (fits_at(scenario, middle * step) ? fitting : failing) = middle;
  }
  return fitting * step;
}

}  // namespace shardlab
