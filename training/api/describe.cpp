#include "training/api/describe.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/lists.h"
#include "core/units.h"
#include "io/document.h"
#include "scenario/rules/launches.h"
#include "scenario/sequences.h"
#include "training/predict/estimate.h"
#include "training/predict/memory/longest_sample.h"
#include "training/predict/memory/settled_reserve.h"
#include "training/predict/memory/sure_verdict.h"
#include "training/predict/time/timeline.h"

namespace shardlab {
namespace {

// Compute is the useful work, so an overhead is named in its place once it takes this share of the step.
constexpr double kShareWorthRemoving = 0.15;

/// The kind of link that would save most if it cost nothing, or none if the time is the collectives' own.
std::string limiting_link(const Program& program, const Cluster& cluster, const Estimate& estimate) {
  constexpr double kFaster = 1000;
  std::string name = "the start-up of small collectives";
  double most_saved_s = estimate.time.exposed_comm_s / 10;
  const auto consider = [&](const std::string& link, const auto& speed_up) {
    Cluster faster = cluster;
    speed_up(faster.card);
    const double saved_s = estimate.step_s - time_step(program, Links(program, faster)).step_s;
    if (saved_s <= most_saved_s) return;
    most_saved_s = saved_s;
    name = link;
  };
  if (estimate.sent.network > 0) {
    consider(fmt::format("the {} network", cluster.card.network.name),
             [](CardSpec& card) { card.network_bytes_per_s *= kFaster; });
  }
  for (std::size_t link = 0; estimate.sent.card_link > 0 && link < cluster.card.card_links.size(); ++link) {
    consider(cluster.card.card_links[link].name, [&](CardSpec& card) { card.card_links[link].bytes_per_s *= kFaster; });
  }
  if (estimate.sent.pcie > 0) {
    consider("PCIe", [](CardSpec& card) {
      card.pcie.to_card_bytes_per_s *= kFaster;
      card.pcie.from_card_bytes_per_s *= kFaster;
    });
  }
  return name;
}

/// What most holds the job back: its name, and one sentence.
std::pair<std::string, std::string> describe_bottleneck(const Program& program, const Cluster& cluster,
                                                        const Estimate& estimate) {
  if (estimate.out_of_memory && estimate.out_of_memory->on_host) {
    return {"host memory",
            fmt::format("Host memory: each rank would hold {}, and has {}.", format_bytes(estimate.memory.host),
                        format_bytes(estimate.out_of_memory->capacity_bytes))};
  }
  if (!estimate.fits) {
    return {"memory", fmt::format("Memory: the fullest card would reserve {}, and has {}.",
                                  format_bytes(estimate.memory.peak_reserved), format_bytes(estimate.memory.budget))};
  }
  const StepParts& time = estimate.time;
  const double ragged_s =
      estimate.ragged ? (estimate.ragged->padding_share + estimate.ragged->waiting_share) * estimate.step_s : 0;
  const double waste_s =
      std::max({time.exposed_comm_s, time.bubble_s, time.recompute_s, time.host_s, time.update_s, ragged_s});
  const auto share = [&](double part_s) { return fmt::format("{:.0f}% of the step", 100 * part_s / estimate.step_s); };
  if (waste_s < kShareWorthRemoving * estimate.step_s) {
    return {"compute", fmt::format("Compute: the forward and backward passes take {}.", share(time.compute_s))};
  }
  const std::string waste = share(waste_s);
  if (waste_s == ragged_s) {
    return {"uneven lengths",
            "Uneven lengths: padding and waiting for the longest card take " + waste + "; packing evens them out."};
  }
  if (waste_s == time.exposed_comm_s) {
    return {"comm", fmt::format("Communication: it costs {}, most of all for {}.", waste,
                                limiting_link(program, cluster, estimate))};
  }
  if (waste_s == time.bubble_s) return {"pipeline", "The pipeline: its busiest stage is idle for " + waste + "."};
  if (waste_s == time.recompute_s) return {"recompute", "Recompute: repeating forward work takes " + waste + "."};
  if (waste_s == time.host_s) return {"host", "The host: the cards wait for it for " + waste + "."};
  return {"update", "The update: the optimizer takes " + waste + "."};
}

}  // namespace

void describe_estimate(const Scenario& scenario, const Program& program, const Links& links, Estimate& estimate) {
  estimate.framework = scenario.framework.name;
  estimate.launch_fault = launch_fault(scenario).value_or("");
  estimate.ragged = estimate_raggedness(scenario, program, links, estimate.step_s);
  std::tie(estimate.bottleneck_name, estimate.bottleneck) = describe_bottleneck(program, scenario.cluster, estimate);
  const double memory_error = estimate.likely_error.emplace(likely_error(scenario)).memory_mean;
  estimate.too_close_to_call = is_too_close_to_call(program, scenario.cluster, estimate, memory_error);
  if (estimate.fits) settle_reserve(scenario, program, links, estimate.memory);
  if (!estimate.fits && has_unknown_lengths(scenario.train)) {
    estimate.fits_up_to_tokens = longest_sample_that_fits(scenario);
  }
}

Names unmodelled_sentences(const Scenario& scenario) {
  return mapped(scenario.unmodelled,
                [](const Unmodelled& each) { return printable(each.setting) + " " + each.effect(); });
}

}  // namespace shardlab
