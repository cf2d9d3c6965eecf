#include <fmt/core.h>

#include <algorithm>

#include "core/units.h"
#include "training/predict/findings/findings.h"
#include "training/predict/time/op_cost.h"

namespace shardlab {

void examine_links(const Examined& job, std::vector<Finding>& findings) {
  constexpr double kExposedShare = 0.15;
  const double exposed_share = job.estimate.time.exposed_comm_s / job.estimate.step_s;
  if (exposed_share < kExposedShare) return;

  const Program& program = job.program;
  OpCosts costs(program, job.links);
  std::array<TransferCost, kGroups> totals{};
  for_each_op(program, job.stage_with_layers(0), [&](const Op& op, int64_t times) {
    if (!is_collective(op.kind)) return;
    const TransferCost once = costs.cost_of(op).work;
    TransferCost& total = totals[static_cast<std::size_t>(op.group)];
    total.seconds += static_cast<double>(times) * once.seconds;
    for (std::size_t link = 0; link < kLinkClasses; ++link)
      total.busy_s[link] += static_cast<double>(times) * once.busy_s[link];
  });
  const auto slowest = std::ranges::max_element(totals, {}, &TransferCost::seconds);
  const auto busiest = std::ranges::max_element(slowest->busy_s);
  if (*busiest < job.estimate.time.exposed_comm_s / 2) return;

  const auto group = static_cast<Group>(slowest - totals.begin());
  const auto link = static_cast<LinkClass>(busiest - slowest->busy_s.begin());
  const Topology& topology = job.links.topology();
  const std::string cost =
      fmt::format("{:.0f}% of the step waits for communication: the {} group's collectives take {}",
                  100 * exposed_share, name_of(group), format_seconds(slowest->seconds));
  if (link != LinkClass::card_link) {
    findings.push_back(
        {"slow_route",
         fmt::format("{}, at the pace of {}", cost,
                     link == LinkClass::pcie ? "PCIe" : "the " + topology.cluster().card.network.name + " network")});
    return;
  }
  const CardLinkSpec* spec = topology.card_link(0, program.mesh.member(group, 0, 1));
  if (spec == nullptr || spec->wiring != Wiring::mesh) return;
  const auto is_neighbour = [&](int card) { return card > 0 && topology.card_link(0, card) == spec; };
  const auto used = std::ranges::count_if(program.mesh.members(group, 0), is_neighbour);
  const int links =
      std::min(spec->cards > 0 ? spec->cards : topology.cluster().cards_per_node, topology.cluster().cards_per_node) -
      1;
  if (2 * used < links)
    findings.push_back({"few_links", fmt::format("{}, and on the {} mesh they can use only {} of a card's {} links",
                                                 cost, spec->name, used, links)});
}

}  // namespace shardlab
