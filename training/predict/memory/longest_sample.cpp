#include "training/predict/memory/longest_sample.h"

#include <cmath>
#include <numeric>

#include "core/units.h"
#include "scenario/sequences.h"
#include "training/compile/compile.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/memory/sure_verdict.h"

namespace shardlab {
namespace {

constexpr int64_t kStepTokens = 64;
constexpr int64_t kMostChecks = 64;
/// Once a sample's tensors leave this share of the card spare, shorter ones are taken to fit.
constexpr double kSpareShare = 0.1;

Program compile_at(Scenario scenario, int64_t tokens) {
  scenario.train.seq = tokens;
  scenario.train.sequences = make_sequences(scenario);
  return compile(scenario);
}

}  // namespace

std::optional<int64_t> longest_sample_that_fits(const Scenario& scenario) {
  // Without a bound there is no sure length, and require_sure_verdict names the setting.
  const Cluster cluster = cluster_with_room_left(scenario).value_or(scenario.cluster);
  const int64_t step = std::lcm(kStepTokens, int64_t{2} * scenario.plan.cp * scenario.plan.tp);
  const auto fits_at = [&](int64_t steps) { return fits_cards(compile_at(scenario, steps * step), cluster); };

  // These are counted in steps. A sample has text after its images.
  const int64_t shortest = scenario.image_tokens() / step + 1;
  int64_t fitting = shortest;
  int64_t failing = ceil_div(scenario.train.seq, step);
  if (fitting >= failing || !fits_at(fitting)) return std::nullopt;
  while (failing - fitting > 1) {
    const int64_t middle = std::midpoint(fitting, failing);
    (fits_at(middle) ? fitting : failing) = middle;
  }
  if (cluster.allocator == AllocatorKind::expandable) return fitting * step;
  // A cache of segments can fail at one length and hold a longer one.
  Cluster roomy = cluster;
  roomy.card.usable_hbm_bytes -= std::llround(kSpareShare * static_cast<double>(cluster.card.usable_hbm_bytes));
  const int64_t stride = ceil_div(fitting, kMostChecks);
  for (int64_t steps = fitting - stride; steps > shortest; steps -= stride) {
    const Program program = compile_at(scenario, steps * step);
    if (!fits_cards(program, cluster)) {
      fitting = std::max(shortest, steps - stride);
    } else if (may_fit(program, roomy)) {
      break;
    }
  }
  return fitting * step;
}

}  // namespace shardlab
