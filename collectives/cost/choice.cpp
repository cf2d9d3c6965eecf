// Inside a node the wiring decides: mesh on a mesh, and otherwise a ring. Across nodes, large collectives are
// pipelined. For the rest HCCL and NCCL take the cheapest algorithm, which is the one with the fewest rounds.
#include "collectives/cost/choice.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <ranges>
#include <utility>

#include "core/errors.h"
#include "core/units.h"

namespace shardlab {
namespace {

struct AlgorithmChoice {
  Levels levels;
  bool pipelined = false;  ///< the first level's work overlaps with a ring over all the others
};

std::optional<Algorithm> forced_on(const Topology& topology, CollectiveKind kind) {
  const std::optional<Algorithm> forced = topology.cluster().algorithm;
  return forced && applies_to(*forced, kind) ? forced : std::nullopt;
}

Algorithm with_fewest_rounds(const std::vector<Algorithm>& candidates, int members) {
  const auto count = static_cast<unsigned>(members);
  return *std::ranges::min_element(candidates, {}, [&](Algorithm algorithm) -> unsigned {
    // Unless the size is a power of two, halving-doubling sends the whole buffer once more.
    if (algorithm == Algorithm::halving_doubling && !std::has_single_bit(count)) {
      return std::numeric_limits<unsigned>::max();
    }
    return algorithm == Algorithm::ring ? count - 1 : static_cast<unsigned>(std::bit_width(count - 1));
  });
}

Levels levels_of(const Topology& topology, const Groups& groups, int group) {
  const Locality locality = groups.locality(group);
  Levels levels;
  if (locality.island > 1) {
    const CardLinkSpec* link =
        topology.card_link(groups.card_of({group, 0}), groups.card_of({group, locality.island - 1}));
    levels.push_back({locality.island, link->wiring == Wiring::mesh ? Algorithm::mesh : Algorithm::ring});
  }
  // In a PCIe tree only neighbours avoid the shared uplinks, so there a ring wins at any size.
  if (locality.node > locality.island) levels.push_back({locality.node / locality.island, Algorithm::ring});
  for (const int size : {locality.supernode / locality.node, groups.size() / locality.supernode}) {
    if (size > 1) levels.push_back({size, with_fewest_rounds(topology.cluster().card.collectives.across_nodes, size)});
  }
  return levels;
}

AlgorithmChoice choose_gather(const Topology& topology, const Groups& groups, const Collective& collective, int group) {
  const std::optional<Algorithm> forced = forced_on(topology, collective.kind);
  if (forced && forced != Algorithm::hierarchical && forced != Algorithm::pipeline) return {{{groups.size(), *forced}}};
  Levels levels = levels_of(topology, groups, group);
  const bool pipelined = forced ? forced == Algorithm::pipeline && levels.size() > 1
                                : levels.size() == 2 && groups.locality(group).island > 1 &&
                                      large_enough_to_pipeline(topology, groups, collective);
  return {std::move(levels), pipelined};
}

/// The members of a row send to each other at once, and the rows pair off in turn.
Grid choose_all_to_all(const Topology& topology, const Groups& groups, int group) {
  const Locality locality = groups.locality(group);
  const bool by_node = topology.cluster().card.collectives.pairwise_all_to_all;
  const Algorithm algorithm =
      forced_on(topology, CollectiveKind::all_to_all).value_or(by_node ? Algorithm::hierarchical : Algorithm::mesh);
  if (algorithm == Algorithm::mesh) return {1, groups.size()};
  if (algorithm == Algorithm::pairwise) return {groups.size(), 1};
  return {groups.size() / locality.supernode, locality.supernode};
}

PlannedStep as_reduce_scatter(Step step, int members) {
  std::swap(step.sends, step.receives);
  const int last_shift = (step.repeats - 1) * step.shift;
  for (Move& move : step.sends) move.first = wrap(move.first + last_shift, members);
  for (Move& move : step.receives) move.first = wrap(move.first + last_shift, members);
  step.shift = -step.shift;
  return {std::move(step), true};
}

Step shift_step(const Groups& groups, Member member) {
  const auto at = [&](int distance) {
    return Move{groups.index_of(member.group, wrap(groups.rank_of(member) + distance, groups.size()))};
  };
  return {.sends = {at(1)}, .receives = {at(-1)}};
}

/// Drops the transfers to a broadcast's root, which has every chunk already.
void skip_root(Steps& gather, int root, int member) {
  for (Step& step : gather) {
    std::erase_if(step.sends, [&](const Move& move) { return move.peer == root; });
    if (member == root) step.receives.clear();
  }
}

}  // namespace

bool applies_to(Algorithm algorithm, CollectiveKind kind) {
  if (kind != CollectiveKind::all_to_all) return kind != CollectiveKind::shift;
  return algorithm == Algorithm::mesh || algorithm == Algorithm::pairwise || algorithm == Algorithm::hierarchical;
}

bool moves_data(const Groups& groups, const Collective& collective) {
  const CollectiveKind kind = collective.kind;
  const bool any_length =
      kind == CollectiveKind::all_reduce || kind == CollectiveKind::broadcast || kind == CollectiveKind::shift;
  ensure(any_length || collective.elements % groups.size() == 0, "{} elements do not make equal chunks for {} ranks",
         collective.elements, groups.size());
  return groups.size() > 1 && collective.elements > 0;
}

int chunk_count(const Groups& groups, CollectiveKind kind) { return kind == CollectiveKind::shift ? 1 : groups.size(); }

int64_t chunk_bytes(const Groups& groups, const Collective& collective) {
  return ceil_div(collective.elements, chunk_count(groups, collective.kind)) * element_bytes(collective.dtype);
}

bool large_enough_to_pipeline(const Topology& topology, const Groups& groups, const Collective& collective) {
  if (!applies_to(Algorithm::pipeline, collective.kind)) return false;
  const CollectiveLibrarySpec& library = topology.cluster().card.collectives;
  return chunk_bytes(groups, collective) >=
         (collective.kind == CollectiveKind::all_reduce ? library.pipeline_all_reduce_bytes : library.pipeline_bytes);
}

bool pods_are_interchangeable(const Topology& topology, const Groups& groups, CollectiveKind kind) {
  return forced_on(topology, kind) != Algorithm::halving_doubling ||
         std::has_single_bit(static_cast<unsigned>(groups.size()));
}

std::vector<PlannedStep> choose_steps(const Topology& topology, const Groups& groups, const Collective& collective,
                                      Member member) {
  const CollectiveKind kind = collective.kind;
  std::vector<PlannedStep> steps;
  const auto append = [&](Steps more) {
    steps.reserve(steps.size() + more.size());
    for (Step& step : more) steps.push_back({std::move(step), false});
  };
  if (kind == CollectiveKind::shift) return {{shift_step(groups, member)}};
  if (kind == CollectiveKind::all_to_all) {
    append(all_to_all_steps(choose_all_to_all(topology, groups, member.group),
                            groups.locality(member.group).far_distance, member.index));
    return steps;
  }

  const AlgorithmChoice choice = choose_gather(topology, groups, collective, member.group);
  const int columns = choice.levels[0].size;
  Steps gather = choice.pipelined ? pipeline_steps({groups.size() / columns, columns}, member.index)
                                  : hierarchical_steps(choice.levels, member.index);
  if (kind == CollectiveKind::broadcast) {
    const int root = groups.index_of(member.group, 0);
    append(scatter_steps(choice.levels, root, member.index));
    skip_root(gather, root, member.index);
  } else if (kind != CollectiveKind::all_gather) {
    for (const Step& step : std::views::reverse(gather)) {
      steps.push_back(as_reduce_scatter(step, groups.size()));
    }
  }
  if (kind != CollectiveKind::reduce_scatter) append(std::move(gather));
  return steps;
}

std::string describe_choice(const Topology& topology, const Groups& groups, const Collective& collective, int group) {
  if (collective.kind == CollectiveKind::shift) return "direct";
  if (collective.kind == CollectiveKind::all_to_all) {
    const Grid grid = choose_all_to_all(topology, groups, group);
    if (grid.rows == 1) return "mesh";
    return grid.columns == 1 ? "pairwise" : "hierarchical (mesh, pairwise)";
  }
  const AlgorithmChoice choice = choose_gather(topology, groups, collective, group);
  if (choice.pipelined) return "pipeline";
  std::string names;
  for (const Level& level : choice.levels) names.append(names.empty() ? "" : ", ").append(name_of(level.algorithm));
  return choice.levels.size() == 1 ? names : fmt::format("hierarchical ({})", names);
}

}  // namespace shardlab
