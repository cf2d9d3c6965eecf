#include "training/predict/memory/sure_verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/units.h"
#include "scenario/rules/unmodelled_rules.h"
#include "training/compile/compile.h"
#include "training/predict/memory/least_memory.h"

namespace shardlab {
namespace {

std::vector<Unmodelled> settings_that_make(const Scenario& scenario, Difference difference) {
  std::vector<Unmodelled> settings = scenario.unmodelled;
  std::erase_if(settings, [&](const Unmodelled& each) { return each.ignored || each.difference != difference; });
  return settings;
}

double most_bytes_of(const Unmodelled& setting, int64_t peak_bytes) {
  return setting.most_bytes > 0 ? static_cast<double>(setting.most_bytes)
                                : setting.most_share * static_cast<double>(peak_bytes);
}

/// The settings that could each take or free a whole card's memory.
std::vector<Unmodelled> without_bound(const Scenario& scenario, Difference difference, const MemoryBytes& memory) {
  std::vector<Unmodelled> settings = settings_that_make(scenario, difference);
  const auto whole = static_cast<double>(std::max(memory.budget, memory.peak_allocated));
  std::erase_if(settings, [&](const Unmodelled& each) { return most_bytes_of(each, memory.peak_allocated) < whole; });
  return settings;
}

}  // namespace

double most_difference_bytes(const Scenario& scenario, Difference difference, int64_t peak_bytes) {
  double bytes = 0;
  for (const Unmodelled& each : settings_that_make(scenario, difference)) bytes += most_bytes_of(each, peak_bytes);
  return bytes;
}

std::optional<Cluster> cluster_with_room_left(const Scenario& scenario) {
  Cluster cluster = scenario.cluster;
  int64_t& hbm_bytes = cluster.card.usable_hbm_bytes;
  const double added_bytes = most_difference_bytes(scenario, Difference::more_memory, hbm_bytes);
  if (added_bytes >= static_cast<double>(hbm_bytes)) return std::nullopt;
  hbm_bytes -= std::llround(added_bytes);
  return cluster;
}

std::vector<Unmodelled> could_flip_verdict(const Scenario& scenario, const Estimate& estimate) {
  const MemoryBytes& memory = estimate.memory;
  // The longest sample that fits has allowed for the settings that have a bound.
  if (estimate.fits_up_to_tokens) {
    if (auto unbounded = without_bound(scenario, Difference::more_memory, memory); !unbounded.empty()) return unbounded;
  }
  const Difference flips = estimate.fits ? Difference::more_memory : Difference::less_memory;
  if (auto unbounded = without_bound(scenario, flips, memory); !unbounded.empty()) return unbounded;
  std::vector<Unmodelled> against = settings_that_make(scenario, flips);
  const double bytes = most_difference_bytes(scenario, flips, memory.peak_allocated);
  if (against.empty() || bytes >= static_cast<double>(estimate.fits ? memory.budget : memory.peak_allocated)) {
    return against;
  }
  Cluster cluster = scenario.cluster;
  cluster.card.usable_hbm_bytes += std::llround(estimate.fits ? -bytes : bytes);
  if (fits_cards(compile(scenario), cluster) == estimate.fits) against.clear();
  return against;
}

bool is_too_close_to_call(const Program& program, Cluster cluster, const Estimate& estimate, double error) {
  const MemoryBytes& memory = estimate.memory;
  const auto budget = static_cast<double>(memory.budget);
  const int64_t other_budget = std::llround(budget / (estimate.fits ? 1 + error : 1 - std::min(error, 0.5)));
  if (estimate.fits && memory.peak_reserved <= other_budget) return false;
  cluster.card.usable_hbm_bytes += other_budget - memory.budget;
  return fits_cards(program, cluster) != estimate.fits;
}

void require_sure_verdict(const Scenario& scenario, const Estimate& estimate) {
  const std::vector<Unmodelled> against = could_flip_verdict(scenario, estimate);
  if (against.empty()) return;
  refuse_settings(against,
                  fmt::format("That may decide whether the job fits, since it otherwise takes {} of {}",
                              format_bytes(estimate.memory.peak_reserved), format_bytes(estimate.memory.budget)));
}

}  // namespace shardlab
