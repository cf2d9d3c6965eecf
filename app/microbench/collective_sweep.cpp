#include "app/microbench/collective_sweep.h"

#include <algorithm>
#include <numeric>

#include "collectives/cost/communicator.h"
#include "core/errors.h"
#include "core/lists.h"
#include "core/units.h"
#include "io/document.h"

namespace shardlab::microbench {
namespace {

constexpr int kMostSizes = 10'000;
constexpr int kMostCardsChecked = 512;
constexpr int64_t kMostBytesChecked = kGiB;

bool has_chunks(CollectiveKind kind) {
  return kind == CollectiveKind::reduce_scatter || kind == CollectiveKind::all_gather ||
         kind == CollectiveKind::all_to_all;
}

/// The share of the buffer that a card must send at the least, as nccl-tests' doc/PERFORMANCE.md defines it.
double bus_factor(CollectiveKind kind, int cards) {
  const double others = (cards - 1.0) / cards;
  if (kind == CollectiveKind::all_reduce) return 2 * others;
  return has_chunks(kind) ? others : 1;
}

/// Each size rounded down to whole elements and equal chunks, or up to the smallest that has any.
std::vector<int64_t> element_counts(const Sweep& sweep, int cards) {
  const int64_t unit = has_chunks(sweep.kind) ? cards : 1;
  std::vector<int64_t> counts;
  auto bytes = static_cast<double>(sweep.min_bytes);
  for (int sizes = 1; bytes <= static_cast<double>(sweep.max_bytes); ++sizes) {
    if (sizes > kMostSizes) refuse("the sweep is past the limit of {} sizes; raise -i or -f", kMostSizes);
    const int64_t count = std::max(static_cast<int64_t>(bytes) / element_bytes(sweep.dtype) / unit * unit, unit);
    if (counts.empty() || counts.back() != count) counts.push_back(count);
    bytes = sweep.step_bytes > 0 ? bytes + static_cast<double>(sweep.step_bytes) : bytes * sweep.step_factor;
  }
  return counts;
}

void require_algorithm_to_apply(const Sweep& sweep, Algorithm forced) {
  if (applies_to(forced, sweep.kind)) return;
  Names names = {"auto"};
  for (const Algorithm algorithm : kAlgorithms) {
    if (applies_to(algorithm, sweep.kind)) names.emplace_back(name_of(algorithm));
  }
  refuse("{} has no form for {}; set --algorithm to {}", name_of(forced), sweep.name, one_of(names));
}

void require_host_to_hold(int cards, int64_t largest_bytes) {
  if (cards > kMostCardsChecked) {
    refuse("--check is limited to {} cards, not {}; leave it out to get only the times", kMostCardsChecked, cards);
  }
  if (largest_bytes <= kMostBytesChecked / cards) return;
  refuse("--check holds every card's buffer on the host, and {} x {} is past its limit of {}; set -e to {}M or less",
         cards, format_bytes(largest_bytes), format_bytes(kMostBytesChecked), kMostBytesChecked / cards / kMiB);
}

}  // namespace

std::vector<CollectiveRow> run_sweep(const Sweep& sweep, const Cluster& cluster, Processes& processes) {
  if (cluster.cards < 2) refuse("one card sends nothing; set --cards to 2 or more");
  if (cluster.algorithm) require_algorithm_to_apply(sweep, *cluster.algorithm);
  const std::vector<int64_t> counts = element_counts(sweep, cluster.cards);
  if (sweep.check) require_host_to_hold(cluster.cards, counts.back() * element_bytes(sweep.dtype));

  const Topology topology(cluster);
  std::vector<int> cards(cluster.cards);
  std::iota(cards.begin(), cards.end(), 0);
  const Communicator communicator(topology, {cards});

  return mapped(counts, [&](int64_t elements) {
    const Collective collective{sweep.kind, elements, sweep.dtype};
    CollectiveRow row{.bytes = elements * element_bytes(sweep.dtype),
                      .elements = elements,
                      .time_s = communicator.cost(collective).seconds,
                      .algorithm = communicator.algorithm_name(collective),
                      .limiting_link = printable(communicator.limiting_link(collective))};
    row.algorithm_bytes_per_s = static_cast<double>(row.bytes) / row.time_s;
    row.bus_bytes_per_s = row.algorithm_bytes_per_s * bus_factor(sweep.kind, cluster.cards);
    if (sweep.check) {
      row.wrong_elements = count_wrong_elements(
          collective, topology, [&](int card) { return communicator.rounds(collective, card); }, processes);
    }
    return row;
  });
}

}  // namespace shardlab::microbench
