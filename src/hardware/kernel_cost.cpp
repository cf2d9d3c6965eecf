#include "hardware/kernel_cost.h"

#include <algorithm>
#include <functional>

#include "hardware/tile_model.h"

namespace shardlab {

BufferBytes buffer_capacities(const CoreSpec& cores) {
  return {cores.l1_bytes, cores.l0_input_bytes, cores.l0_input_bytes, cores.l0_output_bytes, cores.vector_buffer_bytes};
}

Unit KernelCost::limit() const { return static_cast<Unit>(std::ranges::max_element(busy_s) - busy_s.begin()); }

bool KernelCost::fits(const CoreSpec& cores) const {
  return std::ranges::equal(buffer_bytes, buffer_capacities(cores), std::less_equal{});
}

double kernel_seconds(const CardSpec& card, const GemmWork& work) {
  return best_cost(card, work, {.clock = card.compute.sustained_clock}).seconds;
}

double kernel_seconds(const CardSpec& card, const AttentionWork& work) {
  return best_cost(card, work, {.clock = card.compute.sustained_clock}).seconds;
}

double kernel_seconds(const CardSpec& card, const VectorWork& work) {
  return best_cost(card, work, {.clock = card.compute.sustained_clock}).seconds;
}

double host_seconds(const Cluster& cluster, int64_t traffic_bytes) {
  const int sharing = std::min(cluster.cards, cluster.cards_per_node);
  const HostSpec& host = cluster.card.host;
  const double share = host.memory_bytes_per_s / sharing;
  return static_cast<double>(traffic_bytes) /
         (host.rank_bytes_per_s > 0 ? std::min(share, host.rank_bytes_per_s) : share);
}

}  // namespace shardlab
