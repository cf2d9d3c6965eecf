// Inside an island the wiring decides: mesh on a mesh, and otherwise a ring. Across islands, large collectives are
// pipelined. For the rest HCCL and NCCL take the cheapest algorithm, which is the one with the fewest rounds.
#include "collectives/choice.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/errors.h"
#include "core/units.h"

namespace shardlab {
namespace {

/// Up to here a ring has no more rounds than Bruck's algorithm.
constexpr int kLargestRingAcrossNodes = 3;

Steps all_gather_steps(const Topology& topology, const Groups& groups, const Collective& collective, Member member) {
  const Grid grid = groups.grid(member.group);
  const CollectiveLibrarySpec& library = topology.cluster().card.collectives;
  const int64_t chunk_bytes = ceil_div(collective.elements, groups.size()) * element_bytes(collective.dtype);
  const int64_t pipeline_bytes =
      collective.kind == CollectiveKind::all_reduce ? library.pipeline_all_reduce_bytes : library.pipeline_bytes;
  if (grid.rows > 1 && grid.columns > 1 && chunk_bytes >= pipeline_bytes) return pipeline_steps(grid, member.index);

  const auto card = [&](int index) { return groups.card_of({member.group, index}); };
  const CardLinkSpec* row_link = topology.card_link(card(0), card(grid.columns - 1));
  const bool on_mesh = row_link != nullptr && row_link->wiring == Wiring::mesh;
  // In a PCIe tree only neighbours avoid the shared uplinks, so there a ring wins at any size.
  const bool spans_nodes = topology.node_of(card(0)) != topology.node_of(card(groups.size() - 1));
  return hierarchical_steps(grid, member.index, on_mesh ? mesh_steps : ring_steps,
                            spans_nodes && grid.rows > kLargestRingAcrossNodes ? bruck_steps : ring_steps);
}

PlannedStep played_backwards(Step step, int members) {
  std::swap(step.sends, step.receives);
  const int last_shift = (step.repeats - 1) * step.shift;
  for (Move& move : step.sends) move.first = wrap(move.first + last_shift, members);
  for (Move& move : step.receives) move.first = wrap(move.first + last_shift, members);
  step.shift = -step.shift;
  return {std::move(step), true};
}

}  // namespace

std::vector<PlannedStep> choose_steps(const Topology& topology, const Groups& groups, const Collective& collective,
                                      Member member) {
  ensure(collective.kind == CollectiveKind::all_reduce || collective.elements % groups.size() == 0,
         "{} elements do not make equal chunks for {} ranks", collective.elements, groups.size());
  if (collective.elements == 0) return {};

  Steps gather = all_gather_steps(topology, groups, collective, member);
  std::vector<PlannedStep> steps;
  if (collective.kind != CollectiveKind::all_gather) {
    std::transform(gather.rbegin(), gather.rend(), std::back_inserter(steps),
                   [&](const Step& step) { return played_backwards(step, groups.size()); });
  }
  if (collective.kind != CollectiveKind::reduce_scatter) {
    for (Step& step : gather) steps.push_back({std::move(step), false});
  }
  return steps;
}

}  // namespace shardlab
