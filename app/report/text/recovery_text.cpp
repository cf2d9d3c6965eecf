#include "app/report/text/sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/units.h"
#include "io/document.h"

namespace shardlab::report {
namespace {

Names fault_items(const Fault& fault) {
  const std::string when =
      fault.step ? fmt::format("at step {}", *fault.step) : fmt::format("in {:g}% of steps", 100 * fault.rate);
  Names items = {
      fmt::format("{} {}{}", name_of(fault.kind), when, fault.card ? fmt::format(" on card {}", *fault.card) : "")};
  if (fault.kind == FaultKind::slow_link) {
    items.emplace_back(std::array{"card links", "PCIe", "network"}.at(static_cast<std::size_t>(fault.link)));
  }
  if (fault.kind == FaultKind::bit_flip) items.push_back(fmt::format("bit {}", fault.bit));
  if (fault.bytes > 0)
    items.push_back(format_bytes(fault.bytes) + (fault.kind == FaultKind::memory_leak ? " a step" : ""));
  if (fault.factor != 1) items.push_back(fmt::format("factor {:g}", fault.factor));
  if (fault.steps) items.push_back("for " + counted(*fault.steps, "step"));
  if (fault.repeat) items.emplace_back("each time");
  return items;
}

/// The unit with the most of a statistic. One that is not a number comes before all others.
const GradientStats& worst(const std::vector<GradientStats>& gradients, double GradientStats::*statistic) {
  return *std::ranges::max_element(gradients, {}, [&](const GradientStats& stats) {
    return std::isnan(stats.*statistic) ? std::numeric_limits<double>::infinity() : stats.*statistic;
  });
}

}  // namespace

std::string fault_lines(const Scenario& scenario) {
  std::string text;
  for (const Fault& fault : scenario.faults) text += labelled("fault", fault_items(fault));
  return text;
}

Names policy_items(const Recovery& recovery) {
  Names items;
  for (const auto& [key, policies] : {std::pair{"on_oom", recovery.on_oom},
                                      {"on_nan", recovery.on_nan},
                                      {"on_spike", recovery.on_spike},
                                      {"on_card_loss", recovery.on_card_loss},
                                      {"on_hang", recovery.on_hang}}) {
    const auto names = mapped(policies, [](Policy policy) { return name_of(policy); });
    if (!names.empty()) items.push_back(fmt::format("{} [{}]", key, fmt::join(names, ", ")));
  }
  return items.empty() ? Names{"no policy"} : items;
}

Names event_counts(const std::vector<Event>& events) {
  Names kinds;
  for (const Event& event : events) {
    if (std::ranges::count(kinds, event.kind) == 0) kinds.push_back(event.kind);
  }
  for (std::string& kind : kinds) {
    if (const auto count = std::ranges::count(events, kind, &Event::kind); count > 1) {
      kind = fmt::format("{} x {}", count, kind);
    }
  }
  return kinds;
}

std::string clock_lines(const RunClock& clock) {
  if (clock.total_s <= 0) return "";
  Names lost;
  for (const auto& [seconds, what] : {std::pair{clock.checkpoint_s, "saving"},
                                      {clock.recovery_s, "recovering"},
                                      {clock.wasted_s, "in failed, skipped, undone or slower steps"}}) {
    // Less than this is the rounding of a difference of sums.
    if (seconds > 1e-9 * clock.total_s) lost.push_back(fmt::format("{} {}", long_duration(seconds), what));
  }
  return labelled("clock", {long_duration(clock.total_s) + " in all", "goodput " + percent(clock.goodput())}) +
         labelled("lost", lost);
}

std::string gradient_lines(const std::vector<GradientStats>& gradients) {
  if (gradients.empty()) return "";
  const GradientStats& norm = worst(gradients, &GradientStats::norm);
  const GradientStats& value = worst(gradients, &GradientStats::largest);
  const GradientStats& lost = worst(gradients, &GradientStats::underflowed_share);
  return labelled("gradients", {fmt::format("in the last step: norm up to {:.3g} ({})", norm.norm, norm.unit),
                                fmt::format("values up to {:.3g} ({})", value.largest, value.unit),
                                lost.underflowed_share > 0 ? fmt::format("up to {} zero or underflowed ({})",
                                                                         percent(lost.underflowed_share), lost.unit)
                                                           : "no underflow",
                                "--json has each layer"});
}

}  // namespace shardlab::report
